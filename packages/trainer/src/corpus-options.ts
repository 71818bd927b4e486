import { type CorpusOptions, defaultCacheDir } from "@offramp/data";
import type { ParsedSettings } from "./config/schema.js";
import type { RunHooks } from "./run.js";

type DataConfig = Pick<ParsedSettings, "valData" | "valFraction" | "textField" | "cacheDir"> & {
  readonly training: { readonly seqLength: number; readonly seed: number };
};

/** How a run opens its data, but for the tokenizer. The signal ends the work at its next report of progress. */
export function corpusOptions(
  paths: readonly string[],
  config: DataConfig,
  hooks: RunHooks,
): Omit<CorpusOptions, "tokenizer"> {
  return {
    paths,
    validationPaths: config.valData,
    validationFraction: config.valFraction,
    textField: config.textField,
    cacheDir: config.cacheDir ?? defaultCacheDir(),
    sequenceLength: config.training.seqLength,
    seed: config.training.seed,
    onProgress: (progress) => {
      hooks.signal?.throwIfAborted();
      hooks.onData?.(progress);
    },
  };
}
