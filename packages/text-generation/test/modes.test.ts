import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { ALL_CASES } from "../../base/test/all-cases.js";
import { oneSequence } from "../../models/test/decode.js";
import { withDefaults } from "../src/defaults.js";
import { Sampler } from "../src/sampling.js";
import { requestSchema } from "../src/settings.js";
import { Costs } from "../src/speculation/costs.js";
import { engineOf, fixedCosts, load, promptOf, run, similarHeads, spyOnDecoders, submit } from "./engine-harness.js";

const VOCABULARY = Array.from({ length: 200 }, (_, at) => at + Math.floor(at / 3));
const exits = (head, more = {}) => ({ layers: [1, 2], head, tied: true, norm: true, ...more });

const loadWith = (layout, options = {}, sizes = {}) =>
  load(options, { layers: 3, tiedEmbeddings: false, ...sizes }, similarHeads, layout);
const repliesOf = (results) =>
  results.map(({ tokens, finishReason, prompt, endToken }) => ({
    tokens: tokens.map(({ id, text, logprob }) => ({ id, text, logprob })),
    ...{ finishReason, prompt, end: endToken?.id },
  }));

const plans = (more) =>
  fc.array(
    fc
      .record({
        story: fc.nat(1),
        length: fc.oneof(fc.integer({ min: 1, max: 70 }), fc.constantFrom(31, 32, 65)),
        settings: fc.record({
          seed: fc.nat(),
          maxTokens: fc.nat(30),
          temperature: fc.constantFrom(0, 0.7),
          frequencyPenalty: fc.constantFrom(0, 0.5),
          promptLogprobs: fc.constantFrom(false, false, true),
          ignoreEos: fc.boolean(),
          ...more,
        }),
      })
      .map(({ story, length, settings }) => [promptOf(story, length), settings]),
    { minLength: 1, maxLength: 4 },
  );
const engines = fc.record({ blocks: fc.constantFrom(4, 6, 100), prefillChunk: fc.constantFrom(7, 128) });

const LAYOUTS = [
  exits("norm"),
  exits("block", { vocabulary: VOCABULARY }),
  exits("mlp"),
  exits("lens", { vocabulary: VOCABULARY, drafter: { layer: 0, attention: false, ffn: 10 } }),
  exits("adapter", { layers: [2], drafter: { layer: 1, attention: true, ffn: 0 } }),
];

describe.each(LAYOUTS)("$head exits", (layout) => {
  const place = LAYOUTS.indexOf(layout);
  const types = ["int8", ["fp32", "bf16", "int4"][place % 3]];
  // The first and the last layout take int8, and the rest each another type.
  test.each(ALL_CASES ? types : [types[place % 4 === 0 ? 0 : 1]])(
    "speculative gives full's tokens and log-probabilities in %s",
    async (weightType) => {
      const kvType = weightType === "int4" ? "int8" : undefined;
      const loaded = await loadWith(layout, { weightType, kvType }, { arch: weightType === "bf16" ? "gpt2" : "llama" });
      const seen = { draft: 0, lookup: 0, refused: 0 };
      fc.assert(
        fc.property(
          plans({ draftLength: fc.constantFrom(1, 3, 7), promptLookup: fc.boolean() }),
          engines,
          (asked, settings) => {
            const engine = engineOf(loaded, settings);
            const full = repliesOf(
              run(engineOf(loaded), ...asked.map(([prompt, request]) => [prompt, { ...request, mode: "full" }])),
            );
            // The second time, from cached prefixes.
            for (const results of [run(engine, ...asked), run(engine, ...asked)]) {
              expect(repliesOf(results)).toEqual(full);
              for (const { tokens, stats } of results) {
                const guessed = tokens.filter(({ source }) => source !== "full");
                expect(stats.accepted).toBe(guessed.length);
                seen.refused += stats.drafted - stats.accepted;
                for (const { source, exit } of guessed) {
                  expect(exit).toBe(source === "draft" ? (layout.drafter?.layer ?? 1) : null);
                  seen[source]++;
                }
              }
            }
          },
        ),
        { seed: 1, numRuns: ALL_CASES ? 12 : 7 },
      );
      expect(Math.min(seen.draft, seen.refused)).toBeGreaterThan(30);
    },
  );

  // To the engine, an `mlp` head is a `norm` head with more arithmetic.
  test.runIf(ALL_CASES || layout.head !== "mlp")(
    "early-exit takes the first confident exit of a whole pass with no cache, beside other modes",
    async () => {
      const loaded = await loadWith(layout);
      const { ops, head: last, config } = loaded.model;
      const whole = oneSequence(loaded.model);
      const confidence = (logits, peak = Math.max(...logits)) =>
        1 / logits.reduce((sum, logit) => sum + Math.exp(logit - peak), 0);
      function oracle(prompt, request) {
        const settings = withDefaults(requestSchema.parse(request));
        const [ids, tokens, sampler] = [[...prompt], [], new Sampler(settings, prompt)];
        while (tokens.length < settings.maxTokens) {
          for (const head of [...loaded.model.exits.filter(({ isDrafter }) => !isDrafter), last]) {
            const logits = whole.logits(ids, 0, head).slice(-config.vocabSize);
            const promise = layout.vocabulary ? confidence(layout.vocabulary.map((id) => logits[id])) ** 2 : 1;
            if (head !== last && Math.min(promise, confidence(logits)) < settings.threshold) continue;
            const [tensor, sampling] = [ops.tensor(logits, [1, logits.length]), sampler.samplingAt(ids.length)];
            ids.push(ops.logits(tensor, [{ sampling }], { candidates: 257 })[0].draws()[0].place);
            sampler.record(ids.at(-1));
            tokens.push([ids.at(-1), head === last ? null : head.layer]);
            break;
          }
        }
        return tokens;
      }
      const seen = new Set();
      const early = {
        mode: fc.constant("early-exit"),
        ignoreEos: fc.constant(true),
        threshold: fc.constantFrom(0, 0.3, 0.45, 2),
        maxPending: fc.constantFrom(0, 2, 7, 100),
      };
      fc.assert(
        fc.property(plans(early), engines, (asked, settings) => {
          const engine = engineOf(loaded, settings);
          // These fill blocks for the same prompts first, with no keys for the exits.
          for (const mode of ["full", "speculative"]) submit(engine, asked[0][0], { mode, maxTokens: 12 });
          const results = run(engine, ...asked).map(({ tokens }) => tokens.map(({ id, exit }) => [id, exit]));
          expect(results).toEqual(asked.map((request) => oracle(...request)));
          for (const [, exit] of results.flat()) seen.add(exit);
        }),
        { seed: 1, numRuns: ALL_CASES ? 8 : 4 },
      );
      expect(seen).toEqual(new Set([...layout.layers, null]));
    },
  );
});

/** How many rows have entered each sublayer, and in how many passes. */
function countWork(loaded) {
  const { mock } = spyOnDecoders(loaded, "advance");
  return () => {
    const calls = mock.calls.splice(0);
    return loaded.model.backbone.sublayers.map((_, depth) =>
      calls.filter(([, , from, to]) => from <= depth && depth < to).map(([, state]) => state.shape[0]),
    );
  };
}
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

test("no layer sees a token twice, and the deep ones are read less often", async () => {
  const loaded = await loadWith(exits("norm"));
  const [work, engine] = [countWork(loaded), engineOf(loaded)];
  const [{ stats }] = run(engine, [[5], { maxTokens: 60, promptLookup: false }]);
  const speculative = work();
  expect(speculative.map(sum)).toEqual(new Array(6).fill(60 + stats.drafted - stats.accepted));
  expect(speculative[5]).toHaveLength(60 - stats.accepted);
  expect(speculative[5]).toHaveLength(stats.passes);

  run(engine, [[5], { maxTokens: 10, mode: "early-exit", threshold: 0, maxPending: 3 }]);
  expect(work().slice(1, 3)).toEqual([new Array(10).fill(1), [4, 4]]);
});

test.each(["native", "reference"])(
  "a head's later choices stand in when its first is wrong, on %s",
  async (backend) => {
    const loaded = await loadWith(exits("norm"), { backend });
    const copies = spyOnDecoders(loaded, "copyCached");
    const replyWith = (settings) =>
      run(engineOf(loaded), [promptOf(0, 25), { maxTokens: 16, promptLookup: false, ...settings }]);
    expect(repliesOf(replyWith({}))).toEqual(repliesOf(replyWith({ mode: "full" })));
    expect(copies).toHaveBeenCalled();
  },
);

test("a head with a cache drafts as it scores a whole sequence", async () => {
  for (const layout of [LAYOUTS[1], LAYOUTS[4]]) {
    const loaded = await loadWith({ ...layout, vocabulary: undefined }, {}, { vocabSize: 257 });
    const prompt = promptOf(0, 40);
    const [{ tokens }] = run(engineOf(loaded), [
      prompt,
      { maxTokens: 90, temperature: 0, draftLength: 1, promptLookup: false },
    ]);
    const inputs = Int32Array.from([...prompt, ...tokens.map(({ id }) => id)]);
    const [{ topTokens }] = loaded.model.score({ inputs, targets: inputs, sequenceLength: inputs.length });
    const drafted = tokens.map((_, at) => at > 0 && at < 89 && tokens[at - 1].source === "full");
    const right = tokens.map(({ id }, at) => drafted[at] && topTokens[prompt.length + at - 1] === id);
    expect(tokens.map(({ source }) => source === "draft")).toEqual(right);
    expect(right).toContain(true);
  }
});

describe("the draft length", () => {
  const costs = fixedCosts(0.06, { layers: 0.05, head: 0.1 });
  const draftsFor = (loaded, requests, settings = {}) => {
    const asked = Array.from({ length: requests }, (_, seed) => [
      [seed + 1],
      { seed, maxTokens: 100, promptLookup: false, ...settings },
    ]);
    return (
      sum(run(engineOf(loaded, { costs, blocks: 400, maxSequences: 64 }), ...asked).map(({ stats }) => stats.drafted)) /
      requests
    );
  };

  test("falls with the load", async () => {
    const loaded = await loadWith(exits("norm"));
    expect(draftsFor(loaded, 1)).toBeGreaterThan(2 * draftsFor(loaded, 64));
  });

  test("falls to nothing for an exit that is never right, which then costs under 3%", async () => {
    const wrong = (name, values) => (name === "exits.1.norm.weight" ? values.fill(-2) : similarHeads(name, values));
    const loaded = await load({}, { layers: 3, tiedEmbeddings: false }, wrong, exits("norm"));
    const asks = vi.spyOn(loaded.model.exits[0], "logits");
    const engine = engineOf(loaded, { costs });
    const spent = [1, 2, 3, 4].map((seed) => {
      const [{ stats }] = run(engine, [[seed], { seed, maxTokens: 250, promptLookup: false }]);
      return (0.1 * asks.mock.calls.splice(0).length + 0.11 * stats.drafted) / 250;
    });
    expect(Math.max(...spent.slice(1))).toBeLessThan(0.02);
    expect(sum(spent) / 4).toBeLessThan(0.03);
  });
});

test("costs follow the timings of steps, through pauses", async () => {
  const { model } = await loadWith(exits("norm"));
  const [costs, [head]] = [new Costs(model, oneSequence(model).decoder), model.exits];
  for (let step = 0; step < 3000; step++) {
    const [rows, pause] = [1 + (step % 4), step % 499 === 0 ? 1000 : 0];
    costs.pass.observe(rows, 4 * (1 + 0.2 * (rows - 1)) + pause);
    costs.observeDrafting(head, "head", 1, 1 + pause);
  }
  expect([costs.pass.ofNextRow(1), costs.ofExit(head).head]).toEqual([expect.closeTo(0.2, 1), expect.closeTo(0.25, 1)]);
});

test("lookup drafts a loop on a model with no exits", async () => {
  const engine = engineOf(await load());
  const [{ tokens, stats }] = run(engine, [[7], { mode: "speculative", maxTokens: 34, logitBias: { 7: 100 } }]);
  const sources = tokens.map(({ source }) => source[0]).join("");
  expect(sources).toMatch(/(fl{7}){3}f/);
  expect(stats.accepted).toBe(sources.replaceAll("f", "").length);
});

test("a request gives the states of its tokens", async () => {
  const loaded = await loadWith(exits("norm"));
  const [engine, prompt] = [engineOf(loaded, { blocks: 3 }), promptOf(0, 40)];
  run(engine, [prompt, { maxTokens: 1 }]);
  const { tokens, states } = run(
    engine,
    [[1], { maxTokens: 50 }],
    [prompt, { maxTokens: 20, stateDepths: [6, 0, 3] }],
  )[1];
  const ids = Int32Array.from([...prompt, ...tokens.slice(0, -1).map(({ id }) => id)]);
  for (const [index, depth] of [6, 0, 3].entries()) {
    expect(states[index]).toEqual(oneSequence(loaded.model).states(ids, depth));
  }
});

test.each([
  [undefined, { mode: "early-exit" }, /needs an exit that can emit/],
  [LAYOUTS[3], { mode: "early-exit", exits: [0] }, /needs an exit that can emit/],
  [LAYOUTS[0], { mode: "early-exit" }, /no calibrated threshold/],
  [LAYOUTS[0], { exits: [4] }, /no exit at layer 4.*1, 2/],
  [LAYOUTS[0], { stateDepths: [7] }, /at most 6/],
])("refuses mode %#", async (layout, request, message) => {
  const engine = engineOf(await loadWith(layout));
  expect(() => submit(engine, [1], request)).toThrow(message);
});

test.each([
  [LAYOUTS[0], { threshold: 0.5 }, "early-exit"],
  [LAYOUTS[0], { threshold: 0.5, mode: "speculative" }, "speculative"],
  [LAYOUTS[0], { threshold: 0.5, mode: "full", promptLookup: false, exits: [4] }, "full"],
  [LAYOUTS[0], { exits: [1, 3] }, "speculative"],
  [LAYOUTS[0], { mode: "speculative", stateDepths: [2] }, "full"],
  [exits("norm", { calibration: { threshold: 0, disagreement: 0.5 } }), {}, "speculative"],
  [undefined, { threshold: 0.5 }, "speculative"],
  [undefined, { mode: "full" }, "full"],
  [undefined, { mode: "speculative", promptLookup: false }, "full"],
])(
  "a setting with no effect is taken, and only a request can choose the lossy mode: %#",
  async (layout, request, mode) => {
    const [{ decoding }] = run(engineOf(await loadWith(layout)), [[1], { ...request, maxTokens: 2 }]);
    expect(decoding.mode).toBe(mode);
  },
);

test("the calibrated threshold is the default", async () => {
  const engine = engineOf(await loadWith(exits("norm", { calibration: { threshold: 0, disagreement: 0.5 } })));
  expect(run(engine, [[1], { mode: "early-exit", exits: [2], maxTokens: 1 }])[0].tokens).toMatchObject([
    { source: "early", exit: 2, confidence: expect.any(Number) },
  ]);
});
