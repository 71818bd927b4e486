// What `pretrain` and `finetune` share: objectives, early stopping, the test score, samples and the timed micro-batch.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { loadGenerator } from "@offramp/text-generation";
import { describe, expect, test } from "vitest";
import { evaluate, pretrain } from "../dist/index.js";
import { lossesOf, metricsOf, smallRun, smallText, stopAt, weightsOf, withChanges } from "./small-run.js";

const validationsOf = (run) => metricsOf(run).filter(({ type }) => type === "val");

describe.each(["glm", "bert"])("%s", (arch) => {
  const run = (changes = {}) =>
    withChanges(
      smallRun({
        model: { arch, vocabSize: arch === "glm" ? 340 : 120 },
        training: { seqLength: 32 },
        valFraction: 0.1,
        valTokens: 256,
        calibration: { tokens: 64 },
      }),
      changes,
    );

  test("learns at every exit, is calibrated and scored, and fills masks", async () => {
    const settings = run({ training: { steps: 60 }, logging: { valEvery: 30, samples: 1 } });
    const { model, assessment } = await pretrain(settings, { loadGenerator });
    const { exits, samples } = validationsOf(settings).at(-1);
    for (const { loss } of exits) expect(loss).toBeLessThan(0.7 * lossesOf(settings)[0]);
    expect(samples).toEqual([{ prompt: expect.stringContaining("MASK]"), text: expect.any(String) }]);
    expect(assessment.calibrated.disagreement).toBeLessThanOrEqual(0.05);
    const scored = await evaluate(model, { data: settings.data, cacheDir: settings.cacheDir, threads: 1 });
    expect(scored.exits.at(-1).loss).toBeCloseTo(exits.at(-1).loss, -0.3);
  });

  test("resumes to the bit, and micro-batches change nothing", async () => {
    const [whole, stopped, split] = [run(), run(), run({ training: { microBatchSize: 3 } })];
    await stopAt(stopped, 3);
    for (const settings of [whole, stopped, split]) await pretrain(settings);
    expect(weightsOf(stopped)).toEqual(weightsOf(whole));
    expect(lossesOf(split)).toEqual(lossesOf(whole).map((loss) => expect.closeTo(loss, 3)));
  });
});

test("resets change what is learnt only where there are several documents", async () => {
  const records = smallText()
    .split(". ")
    .map((text) => `${JSON.stringify({ text })}\n`)
    .join("");
  const lastLoss = async (resets, text) => {
    const settings = smallRun({ resets, model: { arch: "gpt2" }, exits: { layers: [] }, training: { steps: 2 } }, text);
    await pretrain(settings);
    return lossesOf(settings)[1];
  };
  const losses = [];
  for (const resets of [undefined, { attention: true }, { positions: true }])
    losses.push(await lastLoss(resets, records));
  expect(new Set(losses).size).toBe(3);
  expect(await lastLoss({ attention: true, positions: true })).toBeCloseTo(await lastLoss(undefined), 5);
});

test("patience stops a run that has stalled, keeps its best weights, and scores those on the test split", async () => {
  const other = smallRun({}, "Quite other words, which the training text never has. ".repeat(8)).data;
  const settings = smallRun({
    valData: other,
    testData: other,
    training: { steps: 100, patience: 2 },
    logging: { valEvery: 2 },
  });
  const result = await pretrain(settings);
  const losses = validationsOf(settings).map(({ exits }) => exits.at(-1).loss);
  const best = losses.indexOf(Math.min(...losses));
  expect(result).toMatchObject({ status: "finished", bestStep: 2 * (best + 1), step: 2 * (best + 3) });
  expect(result.validation.step).toBe(result.bestStep);
  expect(result.test.exits.at(-1).loss).toBeCloseTo(losses[best], 5);
  const scored = await evaluate(settings.out, { data: other, cacheDir: settings.cacheDir, threads: 1, seqLength: 16 });
  expect(scored.exits.at(-1).loss).toBeCloseTo(losses[best], 5);
  expect(readFileSync(result.report, "utf8")).toMatch(/Test/);

  const [weights, metrics] = [weightsOf(settings), metricsOf(settings)];
  expect(await pretrain(settings)).toEqual(result);
  expect([weightsOf(settings), metricsOf(settings)]).toEqual([weights, metrics]);
  expect((await pretrain(withChanges(settings, { training: { patience: 3 } }))).step).toBe(result.step + 2);
});

test("samples are written at each validation, as text, and change nothing else", async () => {
  const [plain, sampled] = [0, ["<b>the nation"]].map((samples) =>
    smallRun({ logging: { valEvery: 4, samples }, calibration: { measureSeconds: 0 } }),
  );
  await pretrain(plain);
  const { report } = await pretrain(sampled, { loadGenerator });
  expect(validationsOf(sampled).map(({ samples }) => samples)).toEqual(
    Array(2).fill([{ prompt: "<b>the nation", text: expect.any(String) }]),
  );
  expect(readFileSync(report, "utf8")).toContain("&#60;b&#62;the nation");
  expect([weightsOf(sampled), readdirSync(sampled.out)]).toEqual([weightsOf(plain), readdirSync(plain.out)]);
});

test("an automatic micro-batch is timed once, and keeps the batch", async () => {
  const [fixed, automatic] = [4, "auto"].map((microBatchSize) => smallRun({ training: { microBatchSize } }));
  const notices = [];
  await pretrain(fixed);
  await stopAt(automatic, 3);
  const { microBatchSize } = JSON.parse(readFileSync(join(automatic.out, "run.json"), "utf8")).config.training;
  expect([1, 2, 4]).toContain(microBatchSize);
  await pretrain(automatic, { onNotice: (notice) => notices.push(notice) });
  expect(notices).toEqual([]);
  expect(lossesOf(automatic)).toEqual(lossesOf(fixed).map((loss) => expect.closeTo(loss, 3)));
});

test.each([
  [{ model: { arch: "bert" }, resets: { attention: true } }, /`resets` do not apply/],
  [{ blanks: { short: 0, sentence: 0, long: 0 } }, /One of `blanks.short`/],
  [{ model: { maxPositions: 8 } }, /more than `model.maxPositions`/],
  [{ model: { arch: "glm" }, training: { seqLength: 4 } }, /at least 8/],
])("%j is refused", (changes, message) => expect(pretrain(smallRun(changes))).rejects.toThrow(message));
