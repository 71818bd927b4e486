import fc from "fast-check";
import { expect, test } from "vitest";
import { Sampler } from "../src/index.js";
import { blendForScoring, blendForTraining, blendOf } from "../src/tokens/blend.js";
import { joinSpans } from "../src/tokens/stream.js";
import { countingStream, readAll, SEEDED } from "./helpers.js";

/** Its tokens count up from `start`. */
const streamFrom = (start, length) => joinSpans(countingStream(start + length), [{ start, length }]);
const WEIGHTS = fc.array(fc.double({ min: 0.001, max: 10, noNaN: true }), { minLength: 2, maxLength: 8 });

test("extreme weights never run off a corpus", () => {
  const blend = blendForTraining([streamFrom(0, 4), streamFrom(10, 4)], [0.001, 0.999]);
  const { inputs, targets } = new Sampler(blend, { sequenceLength: 1, seed: 1 }).batch(0, 2000);
  expect(inputs.filter((id) => id < 3)).toHaveLength(2);
  for (const id of [10, 11, 12]) expect(inputs.filter((other) => other === id)).toHaveLength(666);
  expect(targets).toEqual(inputs.map((id) => id + 1));
});

test("each part takes its turns in order and keeps to its share, however far a run has gone", () => {
  fc.assert(
    fc.property(WEIGHTS, fc.constantFrom(0, 1e13), (weights, first) => {
      const draw = blendOf(weights);
      const whole = weights.reduce((sum, weight) => sum + weight);
      const next = [];
      let worst = 0;
      for (let number = first; number < first + 100; number++) {
        const { part, turn } = draw(number);
        if (turn !== (next[part] ?? (first === 0 ? 0 : turn))) expect.unreachable(`draw ${number} is out of turn`);
        next[part] = turn + 1;
        worst = Math.max(worst, Math.abs(turn - (number * weights[part]) / whole));
      }
      expect(worst).toBeLessThan(1.51);
    }),
    SEEDED,
  );
});

test("a sample of a blend depends only on the seed and its number", () => {
  const samplerOf = () =>
    new Sampler(blendForTraining([streamFrom(0, 9), streamFrom(100, 9)], [1, 3]), { sequenceLength: 2, seed: 5 });
  const { inputs } = samplerOf().batch(0, 20);
  expect(samplerOf().batch(7, 13).inputs).toEqual(inputs.slice(14));
  expect(inputs.filter((id) => id % 2 === 0).join(" ")).toMatchInlineSnapshot(
    `"104 6 106 100 102 4 100 104 102 0 106 104 102 2 100 106 106 2 104 100"`,
  );
});

test("held-out tokens are blended by the same weights, and none is used twice", () => {
  const blend = blendForScoring([streamFrom(0, 100), streamFrom(100, 7)], [1, 3], 2);
  expect(readAll(blend)).toEqual([100, 101, 0, 1, 102, 103, 104, 105]);
  expect([...blend.read(1, 4)]).toEqual([101, 0, 1, 102]);
  fc.assert(
    fc.property(WEIGHTS, fc.integer({ min: 1, max: 40 }), (weights, length) => {
      const ids = readAll(
        blendForScoring(
          weights.map((_, part) => streamFrom(1000 * part, length + 9 * part)),
          weights,
          3,
        ),
      );
      expect(ids.length).toBeGreaterThanOrEqual(Math.min(length, 3));
      expect(new Set(ids).size).toBe(ids.length);
    }),
    SEEDED,
  );
});
