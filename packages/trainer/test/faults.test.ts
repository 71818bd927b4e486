import fs, { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { syncBuiltinESMExports } from "node:module";
import { dirname, join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { dryRun, dryRunTuning, finetune, pretrain, tuneExits } from "../dist/index.js";
import { metricsOf, savedSteps, smallRun, stopAt, weightsOf } from "./small-run.js";

// Metrics and states are written through this.
const beforeWrite = vi.fn();
const realWrite = fs.writeFileSync;
fs.writeFileSync = (...parameters) => {
  beforeWrite(...parameters);
  realWrite(...parameters);
};
syncBuiltinESMExports();
afterEach(() => {
  beforeWrite.mockReset();
  vi.restoreAllMocks();
});

const BASE = join(import.meta.dirname, "fixtures", "formats", "v1", "pretrained", "model");
const faultOf = (code) => Object.assign(new Error(code), { code, syscall: "write" });
const refusal = (pattern) => ({ code: "ERR_OFFRAMP_INPUT", message: expect.stringMatching(pattern) });
const hiddenIn = (folder) => readdirSync(folder).filter((name) => name.startsWith("."));
const quickRun = () =>
  smallRun({
    model: { layers: 2, vocabSize: 260 },
    exits: { layers: [1] },
    valTokens: 16,
    saving: { every: 2 },
    training: { steps: 6 },
    calibration: { tokens: 16 },
  });

test("while a run has its folder, no other command gets it, but a dry run can look", async () => {
  const settings = quickRun();
  const { data, out, cacheDir } = settings;
  const other = { model: BASE, data, out, cacheDir };
  const onStep = vi.fn(async ({ step }) => {
    if (step !== 3) return;
    for (const start of [() => pretrain(settings), () => finetune(other), () => tuneExits(other, {})])
      await expect(start()).rejects.toMatchObject(refusal(/run is in use by another run/));
    await dryRun(settings);
  });
  await pretrain(settings, { onStep });
  expect([onStep.mock.calls.length, hiddenIn(out)]).toEqual([6, []]);
});

test("a run that has lost its lock writes no more", async () => {
  const settings = quickRun();
  const onStep = ({ step }) => {
    if (step === 3) for (const name of hiddenIn(settings.out)) rmSync(join(settings.out, name));
  };
  await expect(pretrain(settings, { onStep })).rejects.toMatchObject(refusal(/lost its lock/));
  expect([metricsOf(settings).length, savedSteps(settings)]).toEqual([3, [2]]);
  expect(readdirSync(settings.out)).not.toContain("report.html");
});

test("what a kill leaves is cleared, and is not taken for data", async () => {
  const settings = quickRun();
  settings.data = [dirname(settings.out)];
  await stopAt(settings, 2);
  // Killed before its first metrics, the folder does not yet look like a run's.
  rmSync(join(settings.out, "metrics.jsonl"));
  for (const path of [".sampling", ".timeline.json.partial-0123456789ab", "checkpoints/.step-1.partial-0123456789ab"])
    mkdirSync(join(settings.out, path));
  await stopAt(settings, 3);
  expect([hiddenIn(settings.out), savedSteps(settings)]).toEqual([[], [2, 3]]);
});

test("faults in writing are named, a damaged checkpoint is skipped, and the run ends as an unbroken one", async () => {
  const [unbroken, settings] = [quickRun(), quickRun()];
  await pretrain(unbroken);
  await stopAt(settings, 2);

  beforeWrite.mockImplementation((_, contents) => {
    if (String(contents).includes('"step":4,')) throw faultOf("ENOSPC");
  });
  await expect(pretrain(settings)).rejects.toMatchObject(refusal(/run.metrics\.jsonl: the disk is full/));
  beforeWrite.mockReset();

  const handle = await open(settings.data[0]);
  await handle.close();
  const causes = { ENOSPC: "the disk is full", EFBIG: "a file would be larger", EROFS: "the file system is read-only" };
  for (const [code, cause] of Object.entries(causes)) {
    const onStep = () => void vi.spyOn(Object.getPrototypeOf(handle), "writeFile").mockRejectedValue(faultOf(code));
    await expect(pretrain(settings, { onStep })).rejects.toMatchObject(refusal(`checkpoints.*step-4.*: ${cause}`));
    vi.restoreAllMocks();
    expect([savedSteps(settings), hiddenIn(settings.out)]).toEqual([[2], []]);
  }

  await stopAt(settings, 4);
  const weights = join(settings.out, "checkpoints", "step-4", "model.safetensors");
  writeFileSync(weights, readFileSync(weights).reverse());
  const onNotice = vi.fn();
  await pretrain(settings, { onNotice });
  expect(onNotice).toHaveBeenCalledWith(expect.stringMatching(/damaged checkpoint .*step-4: .*checksum/));
  expect([weightsOf(settings), metricsOf(settings)]).toEqual([weightsOf(unbroken), metricsOf(unbroken)]);
});

test("a disk that fills with a tuning's states is named", async () => {
  const { data, out, cacheDir } = quickRun();
  const settings = { model: BASE, data, out, cacheDir, threads: 1, training: { steps: 1, seqLength: 8 } };
  // This fills the data's cache, so that the states are the first thing to be written.
  await dryRunTuning(settings);
  beforeWrite.mockImplementation(() => {
    throw faultOf("ENOSPC");
  });
  await expect(tuneExits(settings, {})).rejects.toMatchObject(refusal(/states-\w+\.bin: the disk is full/));
});
