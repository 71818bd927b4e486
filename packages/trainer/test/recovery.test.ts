import { cpSync, existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { evaluate, pretrain } from "../dist/index.js";
import { lossesOf, metricsOf, savedSteps, smallRun, stopAt, trainedRun, weightsOf, withChanges } from "./small-run.js";

const remove = ({ out }, ...path) => rmSync(join(out, ...path), { recursive: true });

test.each([4, 8])("a stop at step %i does not wait for its validation, and resuming makes it up", async (step) => {
  const changes = { logging: { valEvery: 4 } };
  const [unbroken, broken] = [await trainedRun(changes), smallRun(changes)];
  await stopAt(broken, step);
  expect(metricsOf(broken).at(-1)).toMatchObject({ type: "train", step });
  expect(existsSync(join(broken.out, "model"))).toBe(false);
  expect((await pretrain(broken)).status).toBe("finished");
  const stateOf = (run) => [
    weightsOf(run),
    metricsOf(run),
    readFileSync(join(run.out, "checkpoints", `step-${step}`, "manifest.json"), "utf8"),
  ];
  expect(stateOf(broken)).toEqual(stateOf(unbroken));
});

test("a finished run means its model, even when its last checkpoint is lost", async () => {
  const settings = smallRun({ saving: { every: 4 } });
  await pretrain(settings);
  const whole = await evaluate(settings.out, settings);
  remove(settings, "checkpoints", "step-8");
  expect(await evaluate(settings.out, settings)).toEqual(whole);
});

test("with no sound checkpoint, a run starts again and keeps the old files", async () => {
  const settings = smallRun({ saving: { every: 3 } });
  await stopAt(settings, 6);
  for (const step of savedSteps(settings)) remove(settings, "checkpoints", `step-${step}`, "manifest.json");
  const notices = [];
  await pretrain(settings, { onNotice: (notice) => notices.push(notice) });
  const aside = {
    out: join(
      settings.out,
      readdirSync(settings.out).find((name) => name.startsWith("damaged-")),
    ),
  };
  expect(notices.join()).toContain(aside.out);
  expect([savedSteps(aside), lossesOf(aside)]).toEqual([[3, 6], lossesOf(settings).slice(0, 6)]);
});

test("the old files are kept when nobody listens for notices, too", async () => {
  const settings = await trainedRun({}, 3);
  remove(settings, "checkpoints", "step-3", "manifest.json");
  await pretrain(settings);
  const asides = readdirSync(settings.out).filter((name) => name.startsWith("damaged-"));
  expect(asides.map((name) => savedSteps({ out: join(settings.out, name) }))).toEqual([[3]]);
});

test("a finished run whose weights were moved away is not overwritten by another", async () => {
  const settings = await trainedRun();
  for (const name of ["model", "checkpoints"]) remove(settings, name);
  await expect(pretrain(withChanges(settings, { optimizer: { lr: 0.1 } }))).rejects.toThrow(/`optimizer.lr` was/);
});

test("a finished run mends its model, and keeps its report when the metrics are lost", async () => {
  const settings = await trainedRun();
  const weights = weightsOf(settings);
  remove(settings, "model", "model.safetensors");
  const { report } = await pretrain(settings, { onStep: () => expect.unreachable() });
  expect(weightsOf(settings)).toEqual(weights);
  const page = readFileSync(report, "utf8");
  remove(settings, "metrics.jsonl");
  await pretrain(settings);
  expect(readFileSync(report, "utf8")).toBe(page);
});

test("a run resumes on its own tokenizer when the source's has changed, and starts again on the source's", async () => {
  const [source, other] = [await trainedRun(), await trainedRun({ model: { vocabSize: 280 } })];
  const [kept, lost] = [0, 1].map(() => smallRun({ tokenizer: join(source.out, "model") }));
  for (const settings of [kept, lost]) await stopAt(settings, 3);
  remove(lost, "checkpoints", "step-3", "manifest.json");
  await pretrain(lost);
  cpSync(join(other.out, "model", "tokenizer.json"), join(kept.tokenizer, "tokenizer.json"));
  await pretrain(kept);
  expect([weightsOf(kept), weightsOf(lost)]).toEqual(Array(2).fill(weightsOf(source)));
});

test("a run resumes inside its own data folder, and after its tokenizer's source has gone", async () => {
  const [source, settings] = [await trainedRun(), smallRun()];
  Object.assign(settings, { data: [dirname(settings.out)], tokenizer: `${source.out}-copy` });
  cpSync(source.out, settings.tokenizer, { recursive: true });
  await stopAt(settings, 3);
  rmSync(settings.tokenizer, { recursive: true });
  await pretrain(settings);
  expect(weightsOf(settings)).toEqual(weightsOf(source));
  await expect(pretrain({ ...settings, out: settings.data[0] })).rejects.toThrow(/is the data/);
});
