import { openBackend } from "@offramp/kernels";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ALL_CASES } from "../../base/test/all-cases.js";
import { withDefaults } from "../src/defaults.js";
import { Sampler } from "../src/sampling.js";
import { requestSchema } from "../src/settings.js";

const probabilities = [0.1, 0.4, 0.05, 0.25, 0.2];
const logits = Float32Array.from(probabilities, Math.log);
const times = (...factors) => probabilities.map((probability, id) => probability * (factors[id] ?? 1));

describe.each(["native", "reference"])("%s", async (backend) => {
  const ops = await openBackend({ backend, threads: 1 });
  const onDevice = (values) => ops.tensor(values, [1, values.length]);
  const sample = (sampler, tensor, position, subset) =>
    ops.logits(tensor, [{ sampling: sampler.samplingAt(position, [], subset) }], { ids: subset?.ids })[0].draws()[0]
      .place;
  const row = onDevice(logits);
  const samplerWith = (settings, prompt = []) =>
    new Sampler(withDefaults(requestSchema.parse({ temperature: 1, seed: 1, ...settings })), prompt);

  // The prompt holds token 3, and the reply token 0 once and token 1 twice.
  test.each([
    [{}, probabilities],
    [{ temperature: 0.5 }, probabilities.map((one) => one ** 2)],
    [{ topK: 2 }, [0, 0.4, 0, 0.25, 0]],
    [{ topP: 0.8 }, [0, 0.4, 0, 0.25, 0.2]],
    [{ topP: 0.8, temperature: 0.5 }, [0, 0.16, 0, 0.0625, 0]],
    [{ topK: 3, topP: 0.7 }, [0, 0.4, 0, 0.25, 0]],
    [{ minP: 0.2 }, [0.1, 0.4, 0, 0.25, 0.2]],
    [{ minP: 0.3, topP: 0.7 }, [0, 0.4, 0, 0.25, 0.2]],
    [{ logitBias: { 1: -100, 2: Math.log(3) } }, times(1, 0, 3)],
    [{ repetitionPenalty: 2 }, times(0.1, 0.4, 1, 0.25)],
    [{ presencePenalty: Math.LN2 }, times(0.5, 0.5)],
    [{ frequencyPenalty: Math.LN2 }, times(0.5, 0.25)],
    [{ temperature: 0 }, [0, 1, 0, 0, 0]],
    [{ temperature: 1e-300, topP: 0.5 }, [0, 1, 0, 0, 0]],
  ])("%j passes a chi-square test", (settings, weights) => {
    const draws = ALL_CASES || backend === "native" ? 20_000 : 4000;
    const sampler = samplerWith(settings, [3]);
    for (const id of [0, 1, 1]) sampler.record(id);
    const counts = weights.map(() => 0);
    for (let position = 0; position < draws; position++) counts[sample(sampler, row, position)]++;
    const expected = weights.map((weight) => (draws * weight) / weights.reduce((sum, one) => sum + one));
    expect(counts.map((count) => count > 0)).toEqual(weights.map((weight) => weight > 0));
    const chiSquare = expected.reduce((sum, mean, id) => sum + (mean && (counts[id] - mean) ** 2 / mean), 0);
    // The 99.9th percentile for four degrees of freedom.
    expect(chiSquare).toBeLessThan(18.47);
  });

  test("a subset's logits give the token that the whole would, with the others ruled out", () => {
    const sampler = samplerWith({ logitBias: { 1: 1, 4: 0.5 }, frequencyPenalty: 0.5, topP: 0.9 });
    for (const id of [0, 3, 1]) sampler.record(id);
    const ids = Int32Array.of(4, 0, 3);
    const subset = { ids, placeOf: (id) => (ids.includes(id) ? ids.indexOf(id) : undefined) };
    const [some, masked] = [
      Float32Array.from(ids, (id) => logits[id]),
      logits.map((logit, id) => (ids.includes(id) ? logit : -1e30)),
    ].map(onDevice);
    for (let position = 0; position < 100; position++)
      expect(ids[sample(sampler, some, position, subset)]).toBe(sample(sampler, masked, position));
  });

  test("over seeds, a wide vocabulary passes a chi-square test", () => {
    const [size, draws] = [200, ALL_CASES ? 20_000 : 10_000];
    const weights = Array.from({ length: size }, (_, id) => 1 + ((id * 7) % 20));
    const [wide, counts] = [onDevice(Float32Array.from(weights, Math.log)), new Array(size).fill(0)];
    const settings = withDefaults(requestSchema.parse({ temperature: 1 }));
    for (let seed = 0; seed < draws; seed++) counts[sample(new Sampler({ ...settings, seed }, []), wide, 5)]++;
    const means = weights.map((weight) => (draws * weight) / (10.5 * size));
    // The 99.9th percentile for 199 degrees of freedom.
    expect(means.reduce((sum, mean, id) => sum + (counts[id] - mean) ** 2 / mean, 0)).toBeLessThan(266.4);
  });

  test("the filters keep what a sort would, ties and zeros included", () => {
    const cases = fc.record({
      values: fc.array(
        fc.integer({ min: -6, max: 6 }).map((value) => value / 2),
        { minLength: 1, maxLength: 70 },
      ),
      topK: fc.nat(12),
      topP: fc.constantFrom(1e-9, 0.317, 0.713, 0.951, 1),
      minP: fc.constantFrom(0, 0.1, 1),
      seed: fc.nat(),
    });
    fc.assert(
      fc.property(cases, ({ values, ...settings }) => {
        const sorted = values.toSorted((a, b) => b - a);
        const kth = sorted[settings.topK - 1] ?? -Infinity;
        const mass = (keep) => values.filter(keep).reduce((sum, value) => sum + Math.exp(value), 0);
        const passes = (value) =>
          value >= kth &&
          mass((other) => other > value) < settings.topP * mass((other) => other >= kth) &&
          Math.exp(value - sorted[0]) >= settings.minP;
        const masked = Float32Array.from(values, (value) => (passes(value) ? value : -1000));
        expect(sample(samplerWith(settings), onDevice(Float32Array.from(values)), 3)).toBe(
          sample(samplerWith({ seed: settings.seed }), onDevice(masked), 3),
        );
      }),
      { seed: 1, numRuns: 500 },
    );
  });
});

test("a draw after drafts is the one that would follow those tokens", () => {
  const settings = { seed: 1, repetitionPenalty: 2, presencePenalty: 1, frequencyPenalty: 0.5, bannedPairs: [[8, 2]] };
  const [ahead, recorded] = [0, 1].map(() => new Sampler(withDefaults(requestSchema.parse(settings)), [3, 4]));
  const drafts = [5, 8, 3, 8];
  ahead.record(5);
  for (const id of [5, ...drafts]) recorded.record(id);
  expect(ahead.samplingAt(7, drafts)).toEqual(recorded.samplingAt(7));
  expect(recorded.samplingAt(7).change.banned).toEqual([2]);
});
