import { availableThreads } from "@offramp/base";
import { type CorpusOptions, defaultCacheDir } from "@offramp/data";
import type { Beginning } from "./beginning.js";
import type { ParsedSettings } from "./config/schema.js";
import type { RunHooks } from "./run.js";

type ReadingKey = "textField" | "encoding" | "specialTokens" | "skipBadRecords" | "cacheDir";
type DataConfig = Pick<
  ParsedSettings,
  "valData" | "valFraction" | "testData" | "split" | "splitFile" | "dataWeights" | ReadingKey | "threads"
> & { readonly training: { readonly seqLength: number; readonly seed: number } };

type DataReading = Pick<DataConfig, ReadingKey> &
  Pick<RunHooks, "signal" | "onNotice"> & { readonly cacheDir: string; readonly rules: number };

/** How a run reads records. */
function readingOf(
  config: Pick<DataConfig, ReadingKey>,
  { signal, onNotice }: Pick<RunHooks, "signal" | "onNotice">,
  { dataRules }: Beginning,
): DataReading {
  return {
    rules: dataRules,
    textField: config.textField,
    encoding: config.encoding,
    specialTokens: config.specialTokens,
    skipBadRecords: config.skipBadRecords,
    cacheDir: config.cacheDir ?? defaultCacheDir(),
    signal,
    onNotice,
  };
}

/** How a run opens its data, but for the tokenizer. The signal ends the work at its next report of progress. */
export function corpusOptions(
  paths: readonly string[],
  config: DataConfig,
  hooks: RunHooks,
  beginning: Beginning,
): Omit<CorpusOptions, "tokenizer"> {
  return {
    paths,
    weights: config.dataWeights,
    validationPaths: config.valData,
    validationFraction: config.valFraction,
    testPaths: config.testData,
    split: config.split,
    splitFile: config.splitFile,
    ...readingOf(config, hooks, beginning),
    threads: config.threads ?? availableThreads(),
    sequenceLength: config.training.seqLength,
    seed: config.training.seed,
    onProgress: (progress) => {
      hooks.signal?.throwIfAborted();
      hooks.onData?.(progress);
    },
  };
}
