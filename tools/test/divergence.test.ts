import { expect, test } from "vitest";
import { probabilitiesOf, score, summarise } from "../src/bench/quality/divergence.js";

/** Logits for those distributions, each shifted by its own amount. */
const logitsFor = (rows) => Float32Array.from(rows.flatMap((row, at) => row.map((p) => Math.log(p) - at)));

test("an entrant's loss, divergence and agreement are those worked out by hand", () => {
  const truth = [0.5, 0.25, 0.25];
  // It is exact for one run of 32 tokens, and prefers another token for the next.
  const rows = Array.from({ length: 64 }, (_, at) => (at < 32 ? truth : [0.125, 0.625, 0.25]));
  const [exact, targets] = [logitsFor(rows.map(() => truth)), rows.map(() => 0)];
  const probabilities = probabilitiesOf(exact, rows.length);
  const [own, unrounded] = [logitsFor(rows), exact].map((logits) => score(logits, probabilities, targets));

  const { extraLoss, divergence, agreement } = summarise([{ own, unrounded }]);
  expect(extraLoss.mean).toBeCloseTo(Math.log(4) / 2, 5);
  // The standard error of the mean of 0 and x is x / 2.
  expect(extraLoss.standardError).toBeCloseTo(Math.log(4) / 2, 5);
  expect(divergence.mean).toBeCloseTo((0.5 * Math.log(4) + 0.25 * Math.log(0.4)) / 2, 5);
  expect(agreement).toBe(0.5);
});

test("logits that are not finite, or of another vocabulary, are refused", () => {
  const probabilities = Float32Array.of(0.5, 0.5);
  expect(() => score(Float32Array.of(0, Number.NaN), probabilities, [0])).toThrow("not finite");
  expect(() => score(Float32Array.of(0, 0, 0), probabilities, [0])).toThrow("vocabulary");
});
