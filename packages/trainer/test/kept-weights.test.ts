// Nothing that a stored run depends on, or that another command made, is written over.
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { exportModel } from "@offramp/models";
import { expect, test } from "vitest";
import { readJson } from "../../models/test/tiny-model.js";
import { PredictionsFile } from "../dist/evaluation/predictions.js";
import { evaluate, finetune, pretrain, tuneExits } from "../dist/index.js";
import { extend, outputsOf } from "./format-runs.js";
import { savedSteps, scratchFolder, smallRun, smallText, stopAt, withChanges } from "./small-run.js";

const baseRun = () =>
  smallRun(
    {
      ...{ exits: { layers: [] }, model: { layers: 2, vocabSize: 260 }, valTokens: 32 },
      ...{ training: { steps: 4 }, saving: { every: 2, keep: 1 } },
    },
    smallText(60),
  );
const runOn = ({ out, data, cacheDir }, name, changes) => ({
  ...{ model: out, out: `${out}-${name}`, data, cacheDir, threads: 1, valTokens: 32, calibration: { tokens: 16 } },
  training: { steps: 2, seqLength: 16, batchSize: 2, precision: "fp32" },
  ...changes,
});
const longer = (settings, steps) => withChanges(settings, { training: { steps } });

test.each([
  ["its finished model", (base) => pretrain(base), undefined],
  ["a checkpoint given by its step", (base) => stopAt(base, 2), 2],
])("what began on %s opens and resumes after the run has trained on", async (_, begin, checkpoint) => {
  const base = baseRun();
  await begin(base);
  const tuning = runOn(base, "exits", { checkpoint, exits: { layers: [1] } });
  const finetuning = runOn(base, "finetuned", { checkpoint, logging: { samples: 0 } });
  await tuneExits(tuning, {});
  await finetune(finetuning);
  const score = (options) => evaluate(tuning.out, { data: base.data, cacheDir: base.cacheDir, threads: 1, ...options });
  const before = await score();

  await pretrain(longer(base, 8));
  expect(savedSteps(base)).toEqual([8]);
  expect(readdirSync(join(base.out, "kept"))).toHaveLength(1);
  expect([await score(), await score({ base: base.out })]).toEqual([before, before]);
  const notices = [];
  const hooks = { onNotice: (notice) => notices.push(notice) };
  expect(await tuneExits(longer(tuning, 3), hooks)).toMatchObject({ status: "finished", step: 3 });
  expect(await finetune(longer(finetuning, 3), hooks)).toMatchObject({ status: "finished", step: 3 });
  expect(notices.filter((notice) => /stays on the weights that it began on/.test(notice))).toHaveLength(2);
  await expect(finetune({ ...finetuning, checkpoint: 8 })).rejects.toThrow(/weights are not the same/);
});

test("the first release's runs outlast the extension of their base, even with CRLF in every JSON file", async () => {
  const root = scratchFolder();
  cpSync(join(import.meta.dirname, "fixtures", "formats", "v1"), root, { recursive: true });
  const { pretrained, tuned, finetuned } = readJson(root, "recorded.json");
  const exits = readJson(root, "tuned", "model", "exits.json");
  const base = { ...exits.base, model: join(root, "pretrained", "checkpoints", "step-4") };
  writeFileSync(join(root, "tuned", "model", "exits.json"), JSON.stringify({ ...exits, base }));
  for (const name of readdirSync(root, { recursive: true }).filter((path) => path.endsWith(".json")))
    writeFileSync(join(root, name), `\uFEFF${readFileSync(join(root, name), "utf8").replaceAll("\n", "\r\n")}`);

  const rotating = { ...pretrained, settings: { ...pretrained.settings, saving: { keep: 1 } } };
  expect((await extend(root, rotating)).steps).toEqual([5, 6, 7]);
  expect(existsSync(base.model)).toBe(false);
  const near = (numbers, digits) => numbers.map((number) => expect.closeTo(number, digits));
  expect(await outputsOf(root, { ...tuned, command: "with no --base" })).toEqual(near(tuned.outputs, 4));
  for (const run of [tuned, finetuned]) expect((await extend(root, run)).losses).toEqual(near(run.nextLosses, 3));
});

test("a run is refused in a model's folder, and a run or an export where another run will replace it", async () => {
  const base = baseRun();
  await stopAt(base, 2);
  for (const inner of ["model", "checkpoints/mine", "checkpoints/step-2/mine"]) {
    await expect(pretrain({ ...base, out: join(base.out, inner) })).rejects.toThrow(/belongs to the run in/);
    await expect(exportModel(join(base.out, "checkpoints", "step-2"), join(base.out, inner))).rejects.toThrow(
      /belongs/,
    );
    expect(existsSync(join(base.out, inner))).toBe(false);
  }
  cpSync(join(base.out, "checkpoints", "step-2"), `${base.out}-exported`, { recursive: true });
  await expect(pretrain({ ...base, out: `${base.out}-exported` })).rejects.toThrow(/holds model.safetensors/);
});

test("predictions replace only earlier predictions", async () => {
  const folder = join(scratchFolder(), "data");
  const [notes, link, earlier] = [join(folder, "notes.txt"), `${folder}-link`, `${folder}-predictions.jsonl`];
  mkdirSync(folder);
  writeFileSync(notes, "My only copy.");
  symlinkSync(notes, link);
  await expect(PredictionsFile.create(notes, [folder])).rejects.toThrow(/is the data/);
  await expect(PredictionsFile.create(link, [notes])).rejects.toThrow(/is the data/);
  await expect(PredictionsFile.create(notes, [])).rejects.toThrow(/other than predictions/);
  expect(readFileSync(notes, "utf8")).toBe("My only copy.");

  for (const record of [
    { position: 1, target: 7 },
    { example: 1, mode: "full" },
    { position: 2, target: 8 },
  ]) {
    const file = await PredictionsFile.create(earlier, [folder]);
    await file.write([record]).finally(() => file.close());
    expect(JSON.parse(readFileSync(earlier, "utf8"))).toEqual(record);
  }
  await expect(PredictionsFile.create(earlier, [dirname(earlier)])).rejects.toThrow(/is the data/);
});
