import { rm } from "node:fs/promises";
import { join } from "node:path";
import { makeFolder } from "@offramp/base";
import { ranksIn } from "@offramp/core-parallel";
import { BLANK_TOKENS } from "@offramp/data";
import type { Tokenizer } from "@offramp/tokenizer";
import { type HeldOutSequence, promptOf } from "./assessment/held-out.js";
import type { CourseConfig } from "./config/resolve.js";
import type { Feed } from "./feeds/feed.js";
import type { Sample } from "./records/metrics.js";
import type { RunHooks } from "./run.js";
import { SAMPLING_FOLDER } from "./run-folder.js";
import { UNFILTERED } from "./unfiltered.js";

const SAMPLE_TOKENS = 48;
const TOKENS_BESIDE_MASK = 12;

/** A model that fills masks gives back its whole prompt, so that is cut down to what surrounds the first. */
function shortPrompt(sequence: HeldOutSequence, tokenizer: Tokenizer): string | number[] {
  const ids = promptOf(sequence);
  if (!sequence.sample) return ids;
  const masks = [BLANK_TOKENS.short, BLANK_TOKENS.sentence, BLANK_TOKENS.long].map((name) => tokenizer.specialId(name));
  const first = ids.findIndex((id) => masks.includes(id));
  return tokenizer.decode(ids.slice(Math.max(1, first - TOKENS_BESIDE_MASK), first + 1 + TOKENS_BESIDE_MASK));
}

function promptsOf({ logging, parallel }: CourseConfig, feed: Feed): (string | number[])[] {
  const wanted = logging.samples ?? (ranksIn(parallel) > 1 ? 0 : 1);
  if (typeof wanted !== "number") return wanted;
  return wanted === 0
    ? []
    : feed
        .heldOut(wanted * feed.sequenceLength)
        .slice(0, wanted)
        .map((sequence) => shortPrompt(sequence, feed.tokenizer));
}

/**
 * Gives the function that writes samples with the weights that `save` puts in a folder, or nothing if none are wanted. The
 * seed is the same each time, so that only the model makes them differ.
 */
export function samplerOf(
  config: CourseConfig,
  feed: Feed,
  save: (folder: string) => Promise<void>,
  hooks: RunHooks,
): (() => Promise<Sample[] | undefined>) | undefined {
  const { loadGenerator, signal } = hooks;
  const prompts = promptsOf(config, feed);
  if (!loadGenerator || prompts.length === 0) return undefined;
  const { backend, device, threads } = config;
  const request = {
    ...UNFILTERED,
    mode: "full",
    threshold: undefined,
    promptLookup: false,
    temperature: 0.7,
    seed: 0,
    maxTokens: SAMPLE_TOKENS,
    ignoreEos: false,
    signal,
  } as const;
  const write = async (folder: string): Promise<Sample[]> => {
    await save(folder);
    const generator = await loadGenerator(folder, { backend, device, threads, signal });
    const sampleOf = async (prompt: string | number[]): Promise<Sample> => ({
      prompt: typeof prompt === "string" ? prompt : feed.tokenizer.decode(prompt),
      text: (await generator.generate(prompt, request)).tokens.map(({ text }) => text).join(""),
    });
    return Promise.all(prompts.map(sampleOf)).finally(() => generator.dispose());
  };
  return async () => {
    // In the run's folder, which every rank can reach.
    const folder = join(config.out as string, SAMPLING_FOLDER);
    const remove = (): Promise<void> => rm(folder, { recursive: true, force: true });
    await remove();
    await makeFolder(folder);
    try {
      return await write(folder);
    } catch (error) {
      if ((error as Error).name === "RankError") throw error;
      if (!signal?.aborted) hooks.onNotice?.(`No samples could be written: ${(error as Error).message}`);
      return undefined;
    } finally {
      await remove();
    }
  };
}
