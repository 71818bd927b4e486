// The fixture comes from tools/python/choices_fixture.py.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { openBackend } from "@offramp/kernels";
import { loadPackedModel } from "@offramp/models";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { decodersUnderTest } from "../../kernels/test/decoding-backends.js";
import { loadGenerator } from "../src/index.js";
import { ask, choose } from "./choices-harness.js";
import { engineOf, load, promptOf, run, similarHeads, spyOnDecoders, submit, watchPasses } from "./engine-harness.js";

const FIXTURE = join(import.meta.dirname, "fixtures", "choices");
const CASES = JSON.parse(readFileSync(join(FIXTURE, "expected.json"), "utf8"));
const tiny = await loadPackedModel(FIXTURE, await openBackend({ threads: 1 }), { weightType: "fp32", exits: [1, 2] });

const requestsOf = (options) => CASES.map(({ prompt, byLayer }) => [prompt, Object.keys(byLayer[0]), options]);
const bestOf = (probabilities) => Math.max(...Object.values(probabilities));

/** By their ratio, so that an unlikely choice counts too. */
function expectClose(actual, expected) {
  expect(Object.keys(actual)).toEqual(Object.keys(expected));
  for (const choice in expected) expect(actual[choice] / expected[choice]).toBeCloseTo(1, 3);
}

describe.each(decodersUnderTest.filter(({ label }) => /^(native baseline|\w+) fp32$/.test(label)))(
  "on $label",
  ({ open, skip }) => {
    test.skipIf(skip)("choices have transformers' probabilities, and leave no tensor behind", async () => {
      const ops = await open(1);
      const engine = engineOf(await loadPackedModel(FIXTURE, ops, { weightType: "fp32" }), { blocks: 20 });
      const some = ops.name === "native" || ops.name === "torch" ? CASES : CASES.slice(0, 2);
      const results = choose(engine, ...requestsOf().slice(0, some.length));
      const live = ops.liveTensors;
      for (const [at, { byLayer }] of some.entries()) expectClose(results[at].probabilities, byLayer[2]);
      choose(engine, requestsOf()[0]);
      expect(ops.liveTensors).toBe(live);
    });
  },
);

test("the first exit that reaches the threshold answers, and no layer above it runs", () => {
  const advance = spyOnDecoders(tiny, "advance");
  const exits = new Set();
  for (const [at, { byLayer }] of CASES.entries()) {
    for (const threshold of [0, bestOf(byLayer[0]) + 0.001, 1.1]) {
      const [result] = choose(engineOf(tiny, { prefillChunk: 20 }), requestsOf({ threshold })[at]);
      const layer = 1 + byLayer.findIndex((probabilities, place) => place === 2 || bestOf(probabilities) >= threshold);
      expectClose(result.probabilities, byLayer[layer - 1]);
      expect(result.exit).toBe(layer === 3 ? null : layer);
      expect(Math.max(...advance.mock.calls.splice(0).map(([, , , to]) => to))).toBe(2 * layer);
      exits.add(result.exit);
    }
  }
  expect(exits).toEqual(new Set([1, 2, null]));
});

test("a prompt, and a start that choices or prompts share, are read once, beside other requests", () => {
  const passes = watchPasses(tiny);
  const engine = engineOf(tiny);
  submit(engine, [5, 6, 7], { maxTokens: 1, mode: "full" });
  choose(engine, [promptOf(0, 70), [" bug fix now", " bug fix later", " bug report now", " billing fee", " no"]]);
  // " bug" with one of " fix" and " report", beside " billing"; and then the other.
  expect(passes()).toEqual([[3, 70], [2, 1], [1]]);
  const [{ reusedTokens }] = choose(engine, [promptOf(1, 40), [" bug fix", " bug report"]]);
  expect([reusedTokens, passes()]).toEqual([32, [[40 - 32 + 1]]]);

  const leaving = [0, 1, 2].map((story) => [promptOf(story, 40), [" yes", " no"], { threshold: 0, cacheSalt: "a" }]);
  const reused = leaving.map((request) => choose(engine, request)[0].reusedTokens);
  expect(reused).toEqual([0, 0, 32]);
});

test.each([
  ["llama", "block"],
  ["gpt2", "norm"],
])("on %s with %s exits, no load or shortage of memory changes a result", async (arch, head) => {
  const loaded = await load({}, { arch, layers: 3 }, similarHeads, { layers: [1, 2], head, tied: true, norm: true });
  const choice = fc.stringMatching(/^[ab]{1,4}(c{36})?$/);
  const request = fc.tuple(
    fc.tuple(fc.nat(1), fc.constantFrom(1, 31, 32, 33, 50, 64)).map(([story, length]) => promptOf(story, length)),
    fc
      .uniqueArray(choice, { minLength: 2, maxLength: 6 })
      .map((choices) => choices.map((one, at) => (at % 2 ? `\n${one}` : one))),
    fc.record({ threshold: fc.constantFrom(undefined, 0.7, 0.99), wholeReply: fc.boolean() }),
  );
  const settings = fc.record({
    blocks: fc.constantFrom(4, 7, 100),
    prefillChunk: fc.constantFrom(7, 128),
    maxSequences: fc.constantFrom(1, 32),
  });
  const writing = [promptOf(0, 40), { maxTokens: 30, mode: "speculative" }];
  const idsOf = ({ tokens }) => tokens.map(({ id }) => id);
  const written = idsOf(run(engineOf(loaded), writing)[0]);
  const answersOf = (results) => results.map(({ probabilities, exit, error }) => error ?? [probabilities, exit]);
  const property = fc.property(fc.array(request, { minLength: 1, maxLength: 4 }), settings, (requests, sizes) => {
    const alone = requests.flatMap((one) => choose(engineOf(loaded), one));
    const engine = engineOf(loaded, sizes);
    const beside = submit(engine, ...writing);
    expect(answersOf(choose(engine, ...requests))).toEqual(answersOf(alone));
    expect(idsOf(beside)).toEqual(written);
  });
  fc.assert(property, { seed: 1, numRuns: Number(process.env.FUZZ_RUNS ?? 5) });
});

test.each([
  ["a", undefined, {}, /remembers no labels. Give `choices`/],
  ["a", ["a"], {}, /at least two/],
  ["a", ["a", " "], {}, /choice 2 is empty/],
  ["a", ["a", "b", "a"], {}, /"a" is there twice/],
  ["a", ["bug", " bug"], {}, /"bug" and " bug" have the same tokens/],
  ["a", Array.from({ length: 257 }, (_, at) => `${at}`), {}, /at most 256/],
  ["a", Array.from({ length: 50 }, (_, at) => `${at}`.repeat(50)), {}, /more than 4096 tokens/],
  ["z".repeat(125), ["a", "zzzzzz"], {}, /has 131 tokens, but the model reads at most 128/],
  ["z".repeat(200_000), ["a", "b"], {}, /more than 128 tokens/],
  ["a", ["a", "b"], { system: "Sort it." }, /`system` needs `chat`/],
  ["a", ["a", "b"], { mode: "early-exit", exits: [] }, /needs an exit/],
])("bad request %# is refused", (prompt, choices, options, message) => {
  expect(() => ask(engineOf(tiny), prompt, choices, options)).toThrow(message);
});

test("a generator on two pipeline stages chooses, keeps any name as a key, and stops when told to", async () => {
  const options = { threads: 1, weightType: "fp32", exits: [1, 2], parallel: { pipeline: 2 }, prefillChunk: 20 };
  const generator = await loadGenerator(FIXTURE, options);
  onTestFinished(() => generator.dispose());
  const { prompt, byLayer } = CASES[4];
  for (const threshold of [undefined, 1.1]) {
    const asked = { chat: true, system: prompt[0].content, threshold };
    expectClose((await generator.choose(prompt[1].content, Object.keys(byLayer[2]), asked)).probabilities, byLayer[2]);
  }
  const { probabilities } = await generator.choose("a", ["__proto__", "b"]);
  expect(Object.keys(probabilities)).toEqual(["__proto__", "b"]);
  const controller = new AbortController();
  const stopped = generator.choose("a", ["a", "b"], { signal: controller.signal });
  controller.abort(new Error("enough"));
  await expect(stopped).rejects.toThrow("enough");
});
