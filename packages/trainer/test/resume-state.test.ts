import { cpSync } from "node:fs";
import { expect, test } from "vitest";
import { ALL_CASES } from "../../base/test/all-cases.js";
import { pretrain } from "../dist/index.js";
import { metricsOf, smallRun, smallText, stopAt, weightsOf } from "./small-run.js";

const pairOf = (changes) => [0, 1].map(() => smallRun({ valTokens: 16, ...changes }, smallText(45)));

test("ten steps that resume at 2 and at 5 keep their rates, through warm-up and decay", async () => {
  const [unbroken, broken] = pairOf({
    training: { steps: 10 },
    optimizer: { lr: 0.03, warmupSteps: 3, schedule: "linear", finalLrRatio: 0.3 },
  });
  await pretrain(unbroken);
  for (const step of [2, 5]) await stopAt(broken, step);
  await pretrain(broken);
  const rates = [10, 20, 30, 27, 24, 21, 18, 15, 12, 9].map((rate) => expect.closeTo(rate / 1000, 9));
  expect(metricsOf(broken).flatMap(({ lr }) => lr ?? [])).toEqual(rates);
  expect(weightsOf(broken), "the optimizer applied them").toEqual(weightsOf(unbroken));
});

// parallel-runs.test.ts resumes the same layout to the bit, after a kill.
test.runIf(ALL_CASES)("with dropout on two ranks, 3 + 3 steps give the weights of 6 to the bit", async () => {
  const [unbroken, broken] = pairOf({ model: { dropout: 0.1 }, training: { steps: 6 }, parallel: { data: 2 } });
  // A copy of the folder is what a kill would leave, and saves starting the ranks once more.
  const onStep = ({ step }) =>
    void (
      step === 4 &&
      cpSync(unbroken.out, broken.out, { recursive: true, filter: (path) => !path.includes(".offramp-lock") })
    );
  await pretrain({ ...unbroken, saving: { every: 3 } }, { onStep });
  const steps = [];
  await pretrain(broken, { onStep: ({ step }) => void steps.push(step) });
  expect(steps).toEqual([4, 5, 6]);
  expect(weightsOf(broken)).toEqual(weightsOf(unbroken));
});
