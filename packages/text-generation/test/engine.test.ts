import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ALL_CASES } from "../../base/test/all-cases.js";
import { liveTensors } from "../../kernels/test/closeness.js";
import { Engine } from "../src/engine.js";
import { engineSchema } from "../src/settings.js";
import {
  engineOf,
  load,
  promptOf,
  run as runAsGiven,
  submit as submitAsGiven,
  watchPasses,
  withoutStats,
} from "./engine-harness.js";

// These tests count rows and blocks, which drafts would add to.
const submit = (engine, prompt, settings) => submitAsGiven(engine, prompt, { mode: "full", ...settings });
const run = (engine, ...asked) =>
  runAsGiven(engine, ...asked.map(([prompt, settings]) => [prompt, { mode: "full", ...settings }]));

const requests = fc.array(
  fc.record({
    story: fc.nat(2),
    length: fc.oneof(fc.integer({ min: 1, max: 100 }), fc.constantFrom(32, 33, 64, 65)),
    arrival: fc.nat(12),
    cancelAfter: fc.option(fc.nat(10), { freq: 2 }).map((steps) => (steps % 2 ? steps : null)),
    settings: fc.record({
      seed: fc.nat(),
      maxTokens: fc.nat(40),
      temperature: fc.constantFrom(0, 1),
      topP: fc.constantFrom(1, 0.8),
      repetitionPenalty: fc.constantFrom(1, 1.3),
      promptLogprobs: fc.constantFrom(false, false, false, true),
    }),
  }),
  { minLength: 2, maxLength: 7 },
);
const engines = fc.record({
  blocks: fc.constantFrom(5, 6, 9, 100),
  maxSequences: fc.constantFrom(2, 32),
  prefillChunk: fc.constantFrom(5, 32, 128),
  prefixCacheTokens: fc.constantFrom(0, 64, 8192),
});

describe.each([
  ...["fp32", "bf16", "int8", "int4"].map((weightType) => ({
    backend: "native",
    weightType,
    // The weight types differ only inside the kernels, so the schedules are explored on one.
    numRuns: weightType === "int8" ? (ALL_CASES ? 30 : 8) : ALL_CASES ? 8 : 2,
  })),
  { backend: "reference", weightType: "fp32", numRuns: 1, mostTokens: 6 },
])("$backend, $weightType", ({ numRuns, mostTokens = 40, ...options }) => {
  const models = [{ arch: "llama", kvHeads: 1 }, { arch: "gpt2" }];
  test.each(ALL_CASES || options.weightType === "int8" ? models : [models[Number(options.weightType === "bf16")]])(
    "$arch gives a seeded request the same tokens and log-probabilities alone, in a batch and after prefix reuse",
    async (sizes) => {
      const loaded = await load(options, sizes);
      fc.assert(
        fc.property(requests, engines, (plans, settings) => {
          const asked = plans.map(({ story, length, settings }) => [
            promptOf(story, length),
            { ...settings, maxTokens: Math.min(settings.maxTokens, mostTokens) },
          ]);
          const alone = asked.map((request) => withoutStats(run(engineOf(loaded), request)[0]));
          const engine = engineOf(loaded, settings);
          const batched = [];
          for (let step = 0; step <= 22; step++) {
            for (const [index, { arrival, cancelAfter }] of plans.entries()) {
              if (step === arrival) batched[index] = submit(engine, ...asked[index]);
              if (cancelAfter !== null && step === arrival + cancelAfter) batched[index].cancel();
            }
            engine.step();
          }
          run(engine);
          for (const [index, result] of batched.entries()) {
            if (plans[index].cancelAfter === null) expect(withoutStats(result)).toEqual(alone[index]);
            else expect(result.tokens).toEqual(alone[index].tokens.slice(0, result.tokens.length));
          }
          expect(run(engine, ...asked).map(withoutStats)).toEqual(alone);
          // It needs every block of a small cache, so none has leaked.
          expect(run(engine, [promptOf(5, engine.contextLength), { maxTokens: 1 }])[0].tokens).toHaveLength(1);
        }),
        { seed: 1, numRuns },
      );
    },
  );
});

test("a long prompt is read in chunks, between the tokens of a running request", async () => {
  const loaded = await load();
  const [passes, engine] = [watchPasses(loaded), engineOf(loaded, { prefillChunk: 40 })];
  submit(engine, [7, 8], { maxTokens: 6 });
  engine.step();
  run(engine, [promptOf(0, 100), { maxTokens: 2 }]);
  expect(passes()).toEqual([[2], [1, 40], [1, 40], [1, 20], [1, 1], [1]]);
});

test.each([1, 6])("a short prompt behind %d long ones is answered in the next pass", async (count) => {
  const engine = engineOf(await load(), { prefillChunk: 32 });
  const long = Array.from({ length: count }, (_, id) => submit(engine, [id, ...promptOf(0, 280)], { maxTokens: 1 }));
  engine.step();
  const short = submit(engine, promptOf(1, 9), { maxTokens: 1 });
  engine.step();
  expect([short.finishReason, long[0].finishReason]).toEqual(["length", undefined]);
});

test("a stream of short prompts does not hold up a long one for ever", async () => {
  const engine = engineOf(await load(), { prefillChunk: 32 });
  const long = submit(engine, promptOf(0, 160), { maxTokens: 1 });
  for (let pass = 0; pass < 10; pass++) {
    for (const id of [1, 2]) submit(engine, new Array(20).fill(id), { maxTokens: 1 });
    engine.step();
  }
  expect(long.finishReason).toBe("length");
});

test("choices of one long prompt read it once, also when a short one has taken part of a chunk", async () => {
  const loaded = await load();
  const [passes, engine] = [watchPasses(loaded), engineOf(loaded, { prefillChunk: 64 })];
  const prompts = [promptOf(0, 257), [1, 2, 3], promptOf(0, 257), promptOf(0, 257)];
  run(engine, ...prompts.map((prompt) => [prompt, { maxTokens: 1 }]));
  expect(
    passes()
      .flat()
      .reduce((sum, rows) => sum + rows),
  ).toBe(257 + 3 + 1 + 1);
});

test("only requests with the same salt share a prefix, whether they come together or later", async () => {
  const engine = engineOf(await load());
  const reused = (...salts) =>
    run(engine, ...salts.map((cacheSalt) => [promptOf(0, 70), { maxTokens: 1, cacheSalt }])).map(
      ({ stats }) => stats.reusedTokens,
    );
  expect(reused("ann", "bob", undefined)).toEqual([0, 0, 0]);
  expect(reused("", "cy", "ann", undefined)).toEqual([0, 0, 64, 64]);
});

test("one seed gives prompts of one length as many different replies as no seed does, and -1 is no seed", async () => {
  // The layers add nothing, so prompts that end alike get the same logits, and only the noise tells them apart.
  const engine = engineOf(await load({}, {}, (name, values) => /\.(output|down)\./.test(name) && values.fill(0)));
  const distinct = (promptAt, seed) => {
    const requests = Array.from({ length: 50 }, (_, at) => [promptAt(at), { seed, temperature: 2, maxTokens: 3 }]);
    return new Set(run(engine, ...requests).map(({ tokens }) => tokens.map(({ id }) => id).join())).size;
  };
  expect([distinct((at) => [at, 7], 1), distinct(() => [0, 7], 1)]).toEqual([50, 1]);
  expect(distinct(() => [0, 7], -1)).toBeGreaterThan(45);
});

test.each([false, true])("with no tokens to write, the states are the prompt's; scored: %s", async (promptLogprobs) => {
  const engine = engineOf(await load(), { prefillChunk: 16 });
  for (const length of [1, 40]) {
    const ask = (maxTokens) =>
      run(engine, [promptOf(0, length), { maxTokens, promptLogprobs, stateDepths: [0, 4] }])[0];
    const [one, none] = [ask(1), ask(0)];
    expect(none).toMatchObject({ tokens: [], states: [{ length: 24 * length }, { length: 24 * length }] });
    expect([none.states, none.prompt]).toEqual([one.states, one.prompt]);
  }
});

test("states from a position on are the same, and let the prompt before it come from the cache", async () => {
  const engine = engineOf(await load(), { prefixCacheTokens: 96 });
  const ask = (statesFrom) => run(engine, [promptOf(0, 40), { maxTokens: 3, stateDepths: [4], statesFrom }])[0];
  const [whole, end] = [ask(0), ask(39)];
  expect([end.states[0], end.stats.reusedTokens]).toEqual([whole.states[0].slice(24 * 39), 32]);
});

test("a shared prefix is read once, by requests that come together or later, until it is pushed out", async () => {
  const loaded = await load();
  const [passes, engine] = [watchPasses(loaded), engineOf(loaded, { prefixCacheTokens: 96 })];
  const reused = (...prompts) =>
    run(engine, ...prompts.map((prompt) => [prompt, { maxTokens: 1 }])).map(({ stats }) => stats.reusedTokens);
  expect(reused(promptOf(0, 70), promptOf(0, 70), promptOf(1, 70))).toEqual([0, 64, 32]);
  expect(passes()).toEqual([[70], [6, 38]]);
  expect(reused(promptOf(1, 65), promptOf(0, 64))).toEqual([64, 32]);
  reused(new Array(100).fill(9));
  expect(reused(promptOf(0, 70))).toEqual([0]);
});

test("requests that fit together only by sharing a prefix run together", async () => {
  const loaded = await load();
  const [passes, engine] = [watchPasses(loaded), engineOf(loaded, { blocks: 14 })];
  run(engine, ...[1, 2, 3, 4].map((id) => [[...promptOf(0, 192), id], { maxTokens: 5 }]));
  expect(passes()).toContainEqual([1, 1, 1, 1]);
});

test("a cache that the system refuses is cut down by default, and otherwise an error", async () => {
  const loaded = await load();
  const { ops } = loaded.model;
  const cache = ops.cache.bind(ops);
  ops.caches = () => undefined;
  ops.cache = (heads, blocks, half) => (blocks > 13 ? new Float32Array(-1) : cache(heads, blocks, half));
  expect(run(new Engine(loaded, engineSchema.parse({})), [[1], { maxTokens: 2 }])[0].tokens).toHaveLength(2);
  expect(() => engineOf(loaded)).toThrow(/Lower `kvMemory`/);
});

test("when the cache fills, the newest request gives way and later carries on", async () => {
  const loaded = await load();
  const asked = [0, 1].map((id) => [[id + 1], { maxTokens: 128 }]);
  const roomy = run(engineOf(loaded), ...asked).map(withoutStats);
  const [passes, engine] = [watchPasses(loaded), engineOf(loaded, { blocks: 4 })];
  expect(run(engine, ...asked).map(withoutStats)).toEqual(roomy);
  const distinct = passes()
    .map(String)
    .filter((rows, at, all) => rows !== all[at - 1]);
  expect(distinct).toEqual(["1,1", "1", "65", "1"]);
});

test("a cancelled request leaves at once, running or waiting", async () => {
  const engine = engineOf(await load(), { maxSequences: 1 });
  const [running, waiting] = [submit(engine, [1]), submit(engine, [2])];
  engine.step();
  running.cancel();
  waiting.cancel();
  expect([engine.busy, waiting.tokens]).toEqual([false, []]);
});

test("a small cache shortens the context, and one too small for a block is refused", async () => {
  const loaded = await load();
  const engine = engineOf(loaded, { blocks: 1 });
  expect(run(engine, [promptOf(0, 30)])[0]).toMatchObject({ finishReason: "length", tokens: { length: 3 } });
  expect(() => submit(engine, promptOf(0, 33))).toThrow(/33 tokens, but the KV cache holds only 32.*kvMemory/);
  expect(() => new Engine(loaded, engineSchema.parse({ kvMemory: "1KiB" }))).toThrow(/`kvMemory` is 1024 bytes/);
});

test.each(["fp32", "bf16", "int8", "int4"])("%s weights that overflow fail the request", async (weightType) => {
  for (const damaged of ["layers.1.mlp.up.weight", "layers.2.attention.qkv.weight"]) {
    // In the second, it is in the values, which reach the output only through the cache.
    const loaded = await load({ weightType }, {}, (name, values) => name === damaged && values.fill(3.4e38, -512));
    expect(run(engineOf(loaded), [[1, 2]])[0].error?.message).toMatch(/not a number/);
  }
});

// The tensorflow backend decodes with the same ops. `pnpm soak tensorflow-requests` watches its memory.
test("requests that finish and requests that are cancelled leave no tensor behind", async () => {
  const engine = engineOf(await load({ backend: "reference" }, { layers: 1 }), { blocks: 4, prefixCacheTokens: 0 });
  const countAfter = (rounds) => {
    for (let round = 0; round < rounds; round++) {
      const cancelled = submit(engine, [1, 2, round], { maxTokens: 9 });
      engine.step();
      cancelled.cancel();
      expect(run(engine, [[3, round], { maxTokens: 2 }])[0].tokens).toHaveLength(2);
    }
    return liveTensors();
  };
  const warm = await countAfter(1);
  expect(warm).toBeGreaterThan(0);
  expect(await countAfter(3)).toBe(warm);
});
