// Our contender in `pnpm bench decode`. All but `rows` goes through the public API, so the worker thread, sampling
// and streaming are inside the times.

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { EarlyExitModel } from "@offramp/early-exit";
import { openBackend } from "@offramp/kernels";
import { loadPackedModel, saveModel } from "@offramp/models";
import { type Generation, loadGenerator, type TextGenerator } from "@offramp/text-generation";
import { trainTokenizer } from "@offramp/tokenizer";
import { resolveTransformerConfig } from "@offramp/transformer";
import { passOver } from "../decoding-pass.js";
import type { Ready, Replies, Request } from "./decode/protocol.js";

const PASSES = 32;
const CALL_STEPS = 128;

const [folder = "", threadCount] = process.argv.slice(2);
const threads = Number(threadCount);
// With no prefix cache, so that a prompt that comes twice is read twice.
const generator = await loadGenerator(folder, { device: "cpu", threads, prefixCacheTokens: 0 });
const { model } = await loadPackedModel(folder, await openBackend({ device: "cpu", threads }), { exits: [] });
const pass = passOver(model, 256);

/** The same layers, and so the same calls, with next to no arithmetic. Its time bounds that of the calls from above. */
async function loadHollowTwin(): Promise<TextGenerator> {
  const scratch = await mkdtemp(join(tmpdir(), "offramp-bench-"));
  try {
    const [ops, tokenizer] = [
      await openBackend({ device: "cpu", threads: 1 }),
      await trainTokenizer(["bytes"], { vocabSize: 257 }),
    ];
    const { layers, maxPositions, learnedPositions } = model.config;
    const sizes = { layers, maxPositions, vocabSize: 257, hidden: 2, heads: 1, ffn: 2 };
    const twin = new EarlyExitModel(resolveTransformerConfig({ arch: learnedPositions ? "gpt2" : "llama", ...sizes }));
    twin.initialise(ops, 0);
    await saveModel(scratch, ops, twin, tokenizer);
    return await loadGenerator(scratch, { device: "cpu", threads: 1 });
  } finally {
    await rm(scratch, { recursive: true });
  }
}
const hollow = await loadHollowTwin();

const write = (
  using: TextGenerator,
  ids: readonly number[],
  maxTokens: number,
  onToken?: () => void,
): Promise<Generation> => using.generate(ids, { maxTokens, temperature: 0, ignoreEos: true }, onToken);

/** The first token comes from the prompt's pass, so it is not one of the steps. */
const secondsForSteps = async (using: TextGenerator, ids: readonly number[], steps: number): Promise<number> =>
  (await write(using, ids, steps + 1)).stats.decodeSeconds;

async function answer(request: Request): Promise<Replies[keyof Replies]> {
  const start = performance.now();
  const secondsSince = (then: number): number => (performance.now() - then) / 1000;
  switch (request.kind) {
    case "prefill": {
      const { tokens } = await write(generator, request.ids, 1);
      return { seconds: secondsSince(start), topToken: tokens[0]?.id as number };
    }
    case "decode":
      return { seconds: await secondsForSteps(generator, request.ids, request.tokens) };
    case "rows": {
      const { ids, rows } = request;
      pass(ids, 0).dispose();
      const ready = performance.now();
      for (let count = 0; count < PASSES; count++) pass(ids.slice(count, count + rows), ids.length).dispose();
      return { seconds: secondsSince(ready) / PASSES };
    }
    case "requests": {
      const firstTokenSeconds: number[] = [];
      const noteFirst = (at: number): void => {
        firstTokenSeconds[at] ??= secondsSince(start);
      };
      await Promise.all(request.prompts.map((ids, at) => write(generator, ids, request.tokens, () => noteFirst(at))));
      return { seconds: secondsSince(start), firstTokenSeconds };
    }
    case "calls":
      return {
        share:
          (await secondsForSteps(hollow, [1], CALL_STEPS)) /
          (await secondsForSteps(generator, request.ids, CALL_STEPS)),
      };
    default:
      throw new Error(`${request.kind} is not a request for this contender`);
  }
}

const weightBytes = [...model.backbone.sublayers, model.head]
  .flatMap(({ parameters }) => parameters)
  .reduce((sum, { packed }) => sum + (packed?.bytes ?? 0), 0);
const ready: Ready = { device: `${generator.device}, ${generator.weightType}`, weightBytes };
console.log(JSON.stringify(ready));
for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await answer(JSON.parse(line) as Request)));
}
