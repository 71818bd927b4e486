import { randomKey, randomUniform } from "@offramp/kernels";
import { expect, test } from "vitest";
import { PassCost } from "../src/speculation/pass-cost.js";

test("the costs of rows are learnt from a wrong start, with no one-row pass, on a machine whose speed drifts", () => {
  const uniform = (step, column) => randomUniform(randomKey(1, "passes"), step, column);
  const cost = new PassCost(5, 9, 9);
  for (let step = 0; step < 1500; step++) {
    const rows = 2 + Math.floor(6 * uniform(step, 0));
    const unit = 5 * (1 + 0.3 * Math.sin(step / 100)) * (0.95 + 0.1 * uniform(step, 1));
    const pause = step % 97 === 0 ? 50 : 0;
    cost.observe(rows, unit * (1 + 0.05 * (Math.min(rows, 4) - 1) + 0.2 * Math.max(0, rows - 4)) + pause);
  }
  expect(Math.abs(cost.ofNextRow(3) - 0.05)).toBeLessThan(0.025);
  expect(Math.abs(cost.ofNextRow(4) - 0.2)).toBeLessThan(0.025);
});
