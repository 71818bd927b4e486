// Whole runs on several ranks.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { loadGenerator } from "@offramp/text-generation";
import { describe, expect, test } from "vitest";
import { ALL_CASES } from "../../base/test/all-cases.js";
import { isAlive, processesBelow, skipWithoutMpi } from "../../core-parallel/test/ranks.js";
import { relativeError } from "../../kernels/test/closeness.js";
import { dryRun, evaluate, pretrain, tuneExits } from "../dist/index.js";
import { lossesOf, metricsOf, smallRun, stopAt, trainedRun, weightsOf, withChanges } from "./small-run.js";

const USUAL = { model: { layers: 4, dropout: 0.1 }, training: { steps: 6 }, valTokens: 64 };
const run = (changes = {}) => withChanges(smallRun(USUAL), changes);

function expectSameRun(settings, expected) {
  const numbersOf = (one) =>
    metricsOf(one).flatMap(({ loss, gradNorm, exits }) => exits?.map((exit) => exit.loss) ?? [loss, gradNorm]);
  expect(relativeError(numbersOf(settings), numbersOf(expected))).toBeLessThan(1e-4);
}

// layouts.test.ts saves and resumes 2 x 2 x 2, on threads that have started already.
const TENSOR = ALL_CASES ? 2 : 1;

test(`a run goes from one process to 2 x ${TENSOR} x 2 and back, on the same curve`, async () => {
  const [whole, moved] = [run(), run()];
  await pretrain(whole);
  await stopAt(moved, 2);
  await stopAt({ ...moved, parallel: { data: 2, tensor: TENSOR, pipeline: 2 } }, 4);
  const checkpoint = join(moved.out, "checkpoints", readdirSync(join(moved.out, "checkpoints")).sort().at(-1));
  expect(readdirSync(checkpoint).filter((name) => RegExp(`^model-\\d+-of-0000${4 * TENSOR}`).test(name)).length).toBe(
    4 * TENSOR,
  );
  expect((await evaluate(checkpoint, { data: moved.data, cacheDir: moved.cacheDir })).exits.length).toBe(3);
  expect(readFileSync(join(moved.out, "report.html"), "utf8")).toContain(
    ALL_CASES ? "7 <small>stage 1, data 1, tensor 1" : "3 <small>stage 1, data 1",
  );
  await pretrain(moved);
  expectSameRun(moved, whole);
});

describe("on two ranks", () => {
  const parallel = { data: 2, transport: "mpi" };
  const killRankAt = (killedStep, seen) => ({
    onNotice: (notice) => seen.notices.push(notice),
    onStep: ({ step }) => {
      if (step !== killedStep || seen.processes) return;
      seen.processes = processesBelow();
      process.kill(seen.processes.find(({ rank }) => rank === 1).pid, "SIGKILL");
    },
  });

  test("a killed rank ends the run, or with restarts leaves the same weights to the bit as threads that ran on", async (context) => {
    skipWithoutMpi(context);
    const [unbroken, broken] = [run({ parallel: { data: 2 } }), run({ parallel, saving: { every: 2 } })];
    await pretrain(unbroken);
    const [first, second] = [{ notices: [] }, { notices: [] }];
    await expect(pretrain(broken, killRankAt(3, first))).rejects.toThrow(/^Rank 1 was killed/);
    await pretrain(withChanges(broken, { parallel: { maxRestarts: 1 } }), killRankAt(5, second));
    expect(second.notices).toContainEqual(expect.stringMatching(/^Rank 1 was killed.*\nRestart 1 of at most 1/));
    expect([...first.processes, ...second.processes].filter(({ pid }) => isAlive(pid))).toEqual([]);
    expect(lossesOf(broken)).toEqual(lossesOf(unbroken));
    expect(weightsOf(broken)).toEqual(weightsOf(unbroken));
  });
});

describe("fp16", () => {
  const fp16 = (optimizer) => run({ training: { precision: "fp16", steps: 12 }, optimizer });

  test("skips steps until its scale fits, and resumes with it", async () => {
    const lossScale = { initial: 2 ** 24, hysteresis: 1 };
    const [whole, resumed] = [fp16({ lossScale }), fp16({ lossScale })];
    await pretrain(whole);
    await stopAt(resumed, 3);
    await pretrain(resumed);
    const steps = metricsOf(whole).filter(({ type }) => type === "train");
    expect(steps.slice(0, 2)).toMatchObject([
      { lossScale: 2 ** 24, skipped: true },
      { lossScale: 2 ** 23, skipped: true },
    ]);
    expect(steps.at(-1).skipped).toBe(false);
    expect(metricsOf(resumed)).toEqual(metricsOf(whole));
  });

  test("ends in an error when no scale helps", async () => {
    await expect(pretrain(fp16({ lr: 1e9, warmupSteps: 0, lossScale: { initial: 4 } }))).rejects.toThrow(
      /Training diverged/,
    );
  });
});

test.each([
  [
    "EE-Tuning's recipe",
    { targets: "data", exits: { head: "mlp", tied: false, layers: [1, 3] } },
    { tensor: 2, pipeline: 2 },
  ],
  [
    "distilling",
    { exits: { head: "adapter", layers: [2, 3], vocabSize: 40, drafter: { attention: true } } },
    { data: 2, tensor: 2, zero: 3 },
  ],
])("tuning by %s matches one process as %j", async (_, recipe, parallel) => {
  const base = await trainedRun({ ...USUAL, exits: { layers: [] } });
  const model = join(base.out, "model");
  const tuning = (name) => ({
    ...{
      model,
      data: base.data,
      out: `${base.out}-${name}`,
      cacheDir: base.cacheDir,
      threads: 1,
      valTokens: 64,
      valFraction: 0.05,
    },
    ...{
      training: { steps: 6, seqLength: 16, batchSize: 4, precision: "fp32" },
      optimizer: { kind: "adamw", lr: 0.01 },
      ...recipe,
    },
  });
  const calibration = { measureSeconds: 0 };
  await tuneExits({ ...tuning("one"), calibration }, { loadGenerator });
  await tuneExits({ ...tuning("many"), calibration, parallel }, { loadGenerator });
  expectSameRun(tuning("many"), tuning("one"));
});

test.each([
  [{ tensor: 3 }, /`parallel.tensor` 3 needs at least as many .*heads, but the model has 2/],
  [{ pipeline: 5 }, /`parallel.pipeline` 5 needs at least as many layers/],
  [{ data: 5 }, /`training.batchSize` of at least 5/],
  [{ pipeline: 4, fillBubbles: true }, /`parallel.fillBubbles` needs \d micro-batches/],
])("%j is refused with the reason", async (parallel, reason) => {
  await expect(dryRun(run({ parallel }))).rejects.toMatchObject({
    code: "ERR_OFFRAMP_INPUT",
    message: expect.stringMatching(reason),
  });
});
