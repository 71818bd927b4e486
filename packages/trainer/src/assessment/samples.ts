import { rm } from "node:fs/promises";
import { makeFolder } from "@offramp/base";
import { ranksIn } from "@offramp/core-parallel";
import { BLANK_TOKENS } from "@offramp/data";
import type { Sample } from "@offramp/report";
import { type GenerationOptions, UNFILTERED } from "@offramp/text-generation";
import type { Tokenizer } from "@offramp/tokenizer";
import type { WholeConfig } from "../config/resolve.js";
import type { Feed } from "../feeds/feed.js";
import { type HeldOutSequence, promptOf } from "../feeds/held-out.js";
import type { RunHooks } from "../hooks.js";
import { isOutOfMemory } from "../out-of-memory.js";

const SAMPLING = {
  mode: "full",
  promptLookup: false,
  temperature: 0.7,
  seed: 0,
  maxTokens: 48,
  ignoreEos: false,
} as const;
const TOKENS_BESIDE_MASK = 12;

/** A model that fills masks gives back its whole prompt, so that is cut down to what surrounds the first. */
function shortPrompt(sequence: HeldOutSequence, tokenizer: Tokenizer): string | number[] {
  const ids = promptOf(sequence);
  if (!sequence.sample) return ids;
  const masks = [BLANK_TOKENS.short, BLANK_TOKENS.sentence, BLANK_TOKENS.long].map((name) => tokenizer.specialId(name));
  const first = ids.findIndex((id) => masks.includes(id));
  return tokenizer.decode(ids.slice(Math.max(1, first - TOKENS_BESIDE_MASK), first + 1 + TOKENS_BESIDE_MASK));
}

function promptsOf({ logging, parallel, lora }: WholeConfig, feed: Feed): (string | number[])[] {
  // They take another copy of the model, for which these runs seldom have room.
  const wanted = logging.samples ?? (ranksIn(parallel) > 1 || lora ? 0 : 1);
  if (typeof wanted !== "number") return wanted;
  return wanted === 0
    ? []
    : feed
        .heldOut(wanted * feed.sequenceLength)
        .slice(0, wanted)
        .map((sequence) => shortPrompt(sequence, feed.tokenizer));
}

/**
 * Gives the function that writes samples, or nothing if none are wanted. `save` puts the weights in `folder` for the
 * moment. The seed is the same each time, so that only the model makes samples differ.
 */
export function samplerOf(
  config: WholeConfig,
  feed: Feed,
  { folder, save }: { readonly folder: string; save(): Promise<void> },
  { loadGenerator: load, signal, onNotice }: RunHooks,
): (() => Promise<Sample[] | undefined>) | undefined {
  const prompts = promptsOf(config, feed);
  if (!load || prompts.length === 0) return undefined;
  const { backend, device, threads, cacheDir } = config;
  const request: GenerationOptions = { ...SAMPLING, ...UNFILTERED, stop: [], signal };
  const remove = (): Promise<void> => rm(folder, { recursive: true, force: true });
  return async () => {
    await remove();
    await makeFolder(folder);
    try {
      await save();
      const generator = await load(folder, { backend, device, threads, cacheDir, signal });
      const sampleOf = async (prompt: string | number[]): Promise<Sample> => ({
        prompt: typeof prompt === "string" ? prompt : feed.tokenizer.decode(prompt),
        text: (await generator.generate(prompt, request)).tokens.map(({ text }) => text).join(""),
      });
      return await Promise.all(prompts.map(sampleOf)).finally(() => generator.dispose());
    } catch (error) {
      if ((error as Error).name === "RankError") throw error;
      // The samples' copy of the model is not worth ending a run for.
      const remedy = isOutOfMemory(error)
        ? " Lower `training.microBatchSize` to make room, or set `logging.samples` to 0."
        : "";
      if (!signal?.aborted) onNotice?.(`No samples could be written: ${(error as Error).message}${remedy}`);
      return undefined;
    } finally {
      await remove();
    }
  };
}
