// Our entrant in `pnpm bench decode` and `quality`. What is timed, but for `rows`, goes through the public API, so the worker
// thread, sampling and streaming are inside the times. The arguments are the thread count, the model and any weight type.

import { createHash } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { EarlyExitModel, type PackedModel } from "@offramp/early-exit";
import { openBackend, type WeightType } from "@offramp/kernels";
import { loadPackedModel, locateModel, saveModel } from "@offramp/models";
import { type Generation, loadGenerator, type TextGenerator } from "@offramp/text-generation";
import { trainTokenizer } from "@offramp/tokenizer";
import { consume, resolveTransformerConfig } from "@offramp/transformer";
import { type Pass, passOver } from "../decoding-pass.js";
import type { Description, Replies, Request } from "./decode/protocol.js";

const PASSES = 32;
const CALL_STEPS = 128;
const PASS_TOKENS = 512;
const FINGERPRINT_IDS: readonly number[] = Array.from({ length: 20 }, (_, at) => 100 + 7 * at);

const [threadCount, path = "", type] = process.argv.slice(2);
const [threads, weightType] = [Number(threadCount), type as WeightType | undefined];

function once<Value>(make: () => Promise<Value>): () => Promise<Value> {
  let made: Promise<Value> | undefined;
  return () => (made ??= make());
}

// With no prefix cache, so that a prompt that comes twice is read twice.
const loadedGenerator = once(() => loadGenerator(path, { device: "cpu", threads, weightType, prefixCacheTokens: 0 }));

/** The same model below the engine, where every logit can be read. */
const loadedModel = once(async (): Promise<{ model: PackedModel; pass: Pass }> => {
  const ops = await openBackend({ device: "cpu", threads });
  const { model } = await loadPackedModel(await locateModel(path), ops, { exits: [], weightType });
  return { model, pass: passOver(model, PASS_TOKENS) };
});

async function logitsOf(ids: readonly number[]): Promise<Float32Array> {
  const { model, pass } = await loadedModel();
  return consume(pass(ids, 0), (logits) => model.ops.read(logits));
}

async function describe(): Promise<Description> {
  const { backbone, head, ops, weightType } = (await loadedModel()).model;
  const matrices = [...backbone.sublayers, head].flatMap(({ parameters }) => parameters).filter(({ packed }) => packed);
  const fingerprint = createHash("sha256").update(await logitsOf(FINGERPRINT_IDS));
  return {
    device: `${ops.device}, ${weightType}`,
    weightBytes: matrices.reduce((sum, { packed }) => sum + (packed?.bytes ?? 0), 0),
    weights: matrices.reduce((sum, { size }) => sum + size, 0),
    fingerprint: fingerprint.digest("hex").slice(0, 16),
  };
}

/** The same layers, and so the same calls, with next to no arithmetic. Its time bounds that of the calls from above. */
async function loadHollowTwin(): Promise<TextGenerator> {
  const scratch = await mkdtemp(join(tmpdir(), "offramp-bench-"));
  try {
    const [ops, tokenizer] = [
      await openBackend({ device: "cpu", threads: 1 }),
      await trainTokenizer(["bytes"], { vocabSize: 257 }),
    ];
    const { layers, maxPositions, learnedPositions } = (await loadedModel()).model.config;
    const sizes = { layers, maxPositions, vocabSize: 257, hidden: 2, heads: 1, ffn: 2 };
    const twin = new EarlyExitModel(resolveTransformerConfig({ arch: learnedPositions ? "gpt2" : "llama", ...sizes }));
    twin.initialise(ops, 0);
    await saveModel(scratch, ops, twin, tokenizer);
    return await loadGenerator(scratch, { device: "cpu", threads: 1 });
  } finally {
    await rm(scratch, { recursive: true });
  }
}
const hollow = once(loadHollowTwin);

const write = (
  using: TextGenerator,
  ids: readonly number[],
  maxTokens: number,
  onToken?: () => void,
): Promise<Generation> => using.generate(ids, { maxTokens, temperature: 0, ignoreEos: true, mode: "full" }, onToken);

/** The first token comes from the prompt's pass, so it is not one of the steps. */
const secondsForSteps = async (using: TextGenerator, ids: readonly number[], steps: number): Promise<number> =>
  (await write(using, ids, steps + 1)).stats.decodeSeconds;

async function answer(request: Request): Promise<Replies[keyof Replies]> {
  if (request.kind === "describe") return describe();
  if (request.kind === "logits") {
    await writeFile(request.path, await logitsOf(request.ids));
    return {};
  }
  const generator = await loadedGenerator();
  const start = performance.now();
  const secondsSince = (then: number): number => (performance.now() - then) / 1000;
  switch (request.kind) {
    case "prefill": {
      const { tokens } = await write(generator, request.ids, 1);
      return { seconds: secondsSince(start), topToken: tokens[0]?.id as number };
    }
    case "decode": {
      const { tokens, stats } = await write(generator, request.ids, request.tokens + 1);
      return { seconds: stats.decodeSeconds, topToken: tokens[0]?.id as number };
    }
    case "rows": {
      const [{ ids, rows }, { pass }] = [request, await loadedModel()];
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
          (await secondsForSteps(await hollow(), [1], CALL_STEPS)) /
          (await secondsForSteps(generator, request.ids, CALL_STEPS)),
      };
  }
}

console.log("{}");
for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await answer(JSON.parse(line) as Request)));
}
