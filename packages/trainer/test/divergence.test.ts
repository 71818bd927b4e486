import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { evaluate, finetune, pretrain, tuneExits } from "../dist/index.js";
import { LossHistory } from "../dist/run/divergence.js";
import { lossesOf, metricsOf, savedSteps, smallRun, smallText, weightsOf, withChanges } from "./small-run.js";

const quick = (changes, text) =>
  withChanges(smallRun({ exits: { layers: [] }, model: { layers: 2 }, valTokens: 64 }, text), changes);
const DIVERGED = { name: "DivergenceError", message: expect.stringMatching(/^Training diverged: the loss has risen/) };

async function expectToDiverge(start, settings) {
  for (const _ of ["first", "again"]) await expect(start(settings, {})).rejects.toMatchObject(DIVERGED);
  expect(existsSync(join(settings.out, "model"))).toBe(false);
}

describe("a finite loss that explodes", () => {
  test.each([1, 8, 500])("fails a run of %i steps, early, and again when it is repeated", async (steps) => {
    const settings = quick({ training: { steps }, optimizer: { lr: 10, warmupSteps: 0 } });
    await expectToDiverge(pretrain, settings);
    expect(lossesOf(settings).length).toBeLessThan(25);
  });

  test("never displaces the last sound checkpoint, not even at a signal", async () => {
    const settings = quick({
      ...{ training: { steps: 100 }, optimizer: { lr: 20, warmupSteps: 100 } },
      saving: { every: 1, keep: 1 },
    });
    await expectToDiverge(pretrain, settings);
    const kept = savedSteps(settings);
    const { exits } = await evaluate(settings.out, { ...settings, exits: undefined });
    expect(exits.at(-1).perplexity).toBeLessThan(2 * 300);

    const stop = new AbortController();
    const onStep = ({ step }) => void (step === kept.at(-1) + 5 && stop.abort());
    await expect(pretrain(settings, { signal: stop.signal, onStep })).rejects.toMatchObject(DIVERGED);
    expect(savedSteps(settings)).toEqual(kept);
  });

  test("fails fine-tuning and the tuning of exits", async () => {
    const base = quick({ training: { steps: 30 } });
    const { model } = await pretrain(base);
    const { data, cacheDir, threads } = base;
    const training = { steps: 6, seqLength: 16, batchSize: 4, precision: "fp32" };
    const common = { model, data, cacheDir, threads, training, valTokens: 64, optimizer: { lr: 10 } };
    await expectToDiverge(finetune, { ...common, out: `${base.out}-finetuned`, logging: { samples: 0 } });
    await expectToDiverge(tuneExits, { ...common, out: `${base.out}-exits`, exits: { layers: [1] } });
  });
});

test("weights that overflow from the start are blamed, and not the rate", async () => {
  const base = quick({ training: { steps: 1 } });
  const { model } = await pretrain(base);
  const path = join(model, "model.safetensors");
  writeFileSync(path, readFileSync(path).fill(0x7f, readFileSync(path).length - 64));
  const { data, cacheDir, threads } = base;
  const training = { steps: 2, seqLength: 16, batchSize: 4, precision: "fp32" };
  await expect(finetune({ model, data, cacheDir, threads, training, out: `${base.out}-more` })).rejects.toThrow(
    /^Before any training, the loss is \w+: the model's weights are damaged/,
  );
});

test("an fp16 run in which every step overflowed has learnt nothing, and fails", async () => {
  const settings = quick({ training: { steps: 2, precision: "fp16" }, optimizer: { lossScale: { initial: 2 ** 30 } } });
  await expect(pretrain(settings)).rejects.toThrow(/every fp16 gradient has overflowed.*lossScale.initial/);
});

test("a run that learns a tiny file by heart is sound, though its validation loss is worse than guessing", async () => {
  const valData = smallRun({}, "Quite other words, which the training text never has. ".repeat(8)).data;
  const settings = quick({ valData, training: { steps: 120 } }, smallText(12));
  const { status, validation } = await pretrain(settings);
  expect(status).toBe("finished");
  expect(validation.exits.at(-1).perplexity).toBeGreaterThan(300);
});

test.each(["fp32", "int16"])("trying the weights on earlier batches changes nothing, in %s", async (precision) => {
  const [plain, tried] = [0, 1].map(() =>
    smallRun({ model: { dropout: 0.1 }, training: { steps: 4, precision }, saving: { every: 1 }, valTokens: 64 }),
  );
  await pretrain(plain);
  const losses = [];
  const spy = vi.spyOn(LossHistory.prototype, "problem").mockImplementation(async (_, lossAt) => {
    losses.push(await lossAt(losses.length + 2));
  });
  await pretrain(tried).finally(() => spy.mockRestore());
  expect([weightsOf(tried), metricsOf(tried)]).toEqual([weightsOf(plain), metricsOf(plain)]);
  expect(losses.slice(0, 3)).toEqual(lossesOf(plain).slice(1));
});

describe("the history of a run's losses", () => {
  const historyOf = (losses) => {
    const history = new LossHistory(50_000, 1000);
    const alarms = losses.flatMap((loss, at) => {
      history.add({ step: at + 1, loss });
      return history.hasStayedHigh ? [at + 1] : [];
    });
    return { history, alarms };
  };
  const level = (loss, steps) => Array(steps).fill(loss);

  test("lets spikes pass, and not a lasting rise, even one that stays below the start", () => {
    const spiky = [10.8, ...level(3, 30), ...level(15, 19), 3, ...level(9, 19), 3];
    expect(historyOf(spiky).alarms).toEqual([]);
    expect(historyOf([...spiky, ...level(7, 20)]).alarms).toEqual([spiky.length + 20]);
  });

  test("does not blame the weights for hard batches that follow an easy one", async () => {
    const { history } = historyOf([0.1, 6, 7]);
    expect(await history.problem(8, async (step) => [0.1, 6, 7][step - 1])).toBeUndefined();
    expect(await history.problem(8, async () => 12)).toBe("the loss has risen from 0.10 to 12");
  });
});
