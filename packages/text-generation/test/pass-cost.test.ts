import { randomKey, randomUniform } from "@offramp/kernels";
import { expect, test } from "vitest";
import { PassCost } from "../src/speculation/pass-cost.js";

test("the costs of rows are learnt from a wrong start, with no one-row pass, on a machine whose speed drifts", () => {
  const uniform = (step, column) => randomUniform(randomKey(1, "passes"), step, column);
  const cost = new PassCost([5, 6.5, 8, 9.5, 15.5]);
  for (let step = 0; step < 1500; step++) {
    const rows = 2 + Math.floor(6 * uniform(step, 0));
    const unit = 5 * (1 + 0.3 * Math.sin(step / 100)) * (0.95 + 0.1 * uniform(step, 1));
    const pause = step % 97 === 0 ? 50 : 0;
    cost.observe(rows, unit * (1 + 0.05 * (Math.min(rows, 4) - 1) + 0.2 * Math.max(0, rows - 4)) + pause);
  }
  expect(Math.abs(cost.ofNextRow(3) - 0.05)).toBeLessThan(0.025);
  expect(Math.abs(cost.ofNextRow(4) - 0.2)).toBeLessThan(0.025);
});

test("a second row that is nearly free is told from a dear third, at the start and from timings", () => {
  const times = [10, 11, 14.5, 19, 37];
  const timed = new PassCost(times);
  for (const [rows, cost] of [0.1, 0.35, 0.45, 0.45].entries()) expect(timed.ofNextRow(rows + 1)).toBeCloseTo(cost);
  expect(timed.of(10)).toBeCloseTo(4.6);

  const learnt = new PassCost([10, 13, 16, 19, 31]);
  for (let step = 0; step < 1000; step++) {
    const at = Math.floor(4 * randomUniform(randomKey(2, "passes"), step, 0));
    learnt.observe(at + 1, times[at]);
  }
  for (const rows of [1, 2, 3]) expect(learnt.ofNextRow(rows)).toBeCloseTo(timed.ofNextRow(rows), 1);
});

test("one slow timing at the start does not stop the drafts", () => {
  expect(new PassCost([10, 19, 12, 13, 17]).ofNextRow(1)).toBeCloseTo(0.1);
});
