import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "@offramp/base";
import { withCrew } from "@offramp/core-parallel";
import { openBackend } from "@offramp/kernels";
import { describe, expect, test } from "vitest";
import { venueOf } from "../../core-parallel/test/ranks.js";
import { relativeError } from "../../kernels/test/closeness.js";
import { skipTorch } from "../../kernels/test/torch.js";
import { completeConfig, shapeConfig } from "../dist/config/resolve.js";
import { pretrainSettingsSchema } from "../dist/config/schema.js";
import { finetune, pretrain, tuneExits } from "../dist/index.js";
import { refuseMemory } from "./failing-rank.js";
import { extend } from "./format-runs.js";
import {
  lossesOf,
  metricsOf,
  savedSteps,
  scratchFolder,
  smallRun,
  stopAt,
  trainedRun,
  weightsOf,
  withChanges,
} from "./small-run.js";

const TORCH = { backend: "torch", device: "cpu" };
const SHORT = {
  model: { layers: 2 },
  exits: { layers: [1] },
  training: { steps: 4 },
  valTokens: 32,
  calibration: { measureSeconds: 0, tokens: 16 },
};
const onTorch = (changes = {}) => smallRun(withChanges({ ...SHORT, ...TORCH }, changes));
const openTorch = () => openBackend({ ...TORCH, threads: 1 });
const runFileOf = ({ out }) => JSON.parse(readFileSync(join(out, "run.json"), "utf8"));

async function watchingLeaks(work) {
  const ops = await openTorch();
  const held = () => [ops.liveTensors, ops.counts().handles];
  const before = held();
  await work(ops);
  expect(held(), "tensors and handles").toEqual(before);
}

describe.skipIf(skipTorch)("a run on the torch backend", () => {
  test("resumes to the bit, with dropout and a loss scale", async () => {
    const [whole, broken] = [0, 1].map(() => onTorch({ model: { dropout: 0.1 }, training: { precision: "fp16" } }));
    await pretrain(whole);
    await stopAt(broken, 2);
    await pretrain(broken);
    expect([weightsOf(broken), metricsOf(broken)]).toEqual([weightsOf(whole), metricsOf(whole)]);
  });

  test("moves from native int16 and back, and may then take bf16", async () => {
    const changes = withChanges(SHORT, { training: { steps: 6, precision: "int16" }, device: "cpu" });
    const [native, moved, heard] = [await trainedRun(changes), await trainedRun(changes, 2), []];
    await stopAt(withChanges(moved, { ...TORCH, training: { precision: undefined } }), 3);
    expect(runFileOf(moved)).toMatchObject({ hardware: { backend: "torch" }, config: changes });
    await stopAt(moved, 5);
    expect(runFileOf(moved).hardware).toEqual({ backend: "native", onHost: true });
    const inBf16 = withChanges(moved, { training: { precision: "bf16" } });
    await expect(pretrain(inBf16)).rejects.toThrow(/`training.precision` was "int16"/);
    await pretrain({ ...inBf16, ...TORCH }, { onStart: ({ step, facts }) => heard.push(step, facts.Device) });
    expect(heard).toEqual([5, expect.stringMatching(/^torch backend .* bf16$/)]);
    expect(relativeError(lossesOf(moved), lossesOf(native))).toBeLessThan(1e-3);
  });

  test.each(["pretrained", "tuned"])("goes on from the released %s run", async (name) => {
    const root = scratchFolder();
    cpSync(join(import.meta.dirname, "fixtures", "formats", "v1"), root, { recursive: true });
    const { command, settings, nextLosses } = JSON.parse(readFileSync(join(root, "recorded.json"), "utf8"))[name];
    const { steps, losses } = await extend(root, { command, settings: { ...settings, ...TORCH } });
    expect(steps).toEqual([5, 6, 7]);
    expect(relativeError(losses, nextLosses)).toBeLessThan(1e-3);
  });

  test("that was on a GPU goes on on the CPU only when told to", async () => {
    const settings = await trainedRun({}, 3);
    const stored = { ...runFileOf(settings), hardware: { backend: "torch", onHost: false } };
    writeFileSync(join(settings.out, "run.json"), JSON.stringify(stored));
    if ((await openBackend({ backend: "torch", threads: 1 })).onHost)
      await expect(pretrain(settings)).rejects.toThrow(/was on a GPU. To go on with it on the CPU, give `device` cpu/);
    await stopAt({ ...settings, device: "cpu" }, 4);
    expect(runFileOf(settings).hardware).toEqual({ backend: "native", onHost: true });
  });

  test.each([
    ["fine-tuning", finetune, {}],
    ["distilling, with a drafter", tuneExits, { exits: { layers: [1], head: "lens" }, states: { sequences: 4 } }],
    ["tuning on the data", tuneExits, { targets: "data", exits: { layers: [1], head: "mlp", tied: false } }],
  ])("%s reads once in a step, and follows native", async (_, job, changes) => {
    const { out, data, cacheDir } = await trainedRun({ ...SHORT, exits: { layers: [] } });
    const training = { steps: 3, seqLength: 16, batchSize: 4, microBatchSize: 2, precision: "bf16" };
    const common = { ...SHORT, model: out, data, cacheDir, threads: 1, training, logging: { valEvery: 9 }, ...changes };
    const [native, torch] = ["native", "torch"].map((backend) => ({ ...common, backend, out: `${out}-${backend}` }));
    await job(native);
    await watchingLeaks(async (ops) => {
      const reads = [];
      await job({ ...torch, device: "cpu" }, { onStep: () => void reads.push(ops.counts().reads) });
      expect(reads.map((count) => count - reads[0])).toEqual([0, 1, 2]);
    });
    expect(relativeError(lossesOf(torch), lossesOf(native))).toBeLessThan(2 ** -8);
  });
});

describe.skipIf(skipTorch)("running out of memory", () => {
  const REMEDIES = "You can lower `training.microBatchSize` from 4; set `training.recompute` to true; .* is kept";
  const refusal = (during, prefix = "") => ({
    fault: "out-of-memory",
    message: expect.stringMatching(
      new RegExp(`^${prefix}The device cpu ran out of memory while ${during}. ${REMEDIES}`),
    ),
  });

  test("keeps the last checkpoint and frees the device, and the run resumes with the remedies", async () => {
    const settings = onTorch({ saving: { every: 2 }, logging: { valEvery: 3 } });
    await watchingLeaks(async () => {
      const steps = [];
      const onStep = ({ step }) => void steps.push(step);
      const fails = (during) => expect(pretrain(settings, { onStep })).rejects.toMatchObject(refusal(during));
      await refuseMemory("siluBackward", () => steps.includes(2));
      await fails("running step 3");
      let variables = 0;
      await refuseMemory("zeros", () => ++variables > 30);
      await fails("loading the model");
      await refuseMemory("argmax");
      await fails("scoring the model");
      steps.length = 0;
      await refuseMemory("read", (shape) => steps.length > 0 && shape()[0] === settings.model.vocabSize);
      await fails("saving");
    });
    expect(savedSteps(settings)).toEqual([2]);
    await pretrain(withChanges(settings, { training: { microBatchSize: 1, recompute: true } }));
    expect(relativeError(lossesOf(settings), lossesOf(await trainedRun(SHORT)))).toBeLessThan(1e-4);
  });

  test("in a sample costs only that sample", async () => {
    const [settings, notices] = [smallRun({ ...SHORT, logging: { samples: 1 } }), []];
    const loadGenerator = () => Promise.reject(new InputError("It ran out of memory.", { fault: "out-of-memory" }));
    const { status } = await pretrain(settings, { loadGenerator, onNotice: (notice) => notices.push(notice) });
    expect([status, notices]).toEqual(["finished", [expect.stringMatching(/^No samples.*`logging.samples` to 0/)]]);
  });

  test("only ends the search for an automatic micro-batch", async () => {
    const settings = onTorch({ training: { steps: 1, microBatchSize: "auto" } });
    await watchingLeaks(async () => {
      await refuseMemory("silu", (shape) => shape()[0] > 16);
      await pretrain(settings);
    });
    expect(runFileOf(settings).config.training.microBatchSize).toBe(1);
  });

  test("on one of two ranks ends both, with the same remedies", async () => {
    const settings = onTorch({ training: { batchSize: 8 }, parallel: { data: 2 } });
    const { config, architecture } = shapeConfig(pretrainSettingsSchema.parse(settings));
    const found = { precision: "fp32", microBatchSize: 4, samplesPerEpoch: 9 };
    const batch = { inputs: new Int32Array(8 * 16), targets: new Int32Array(8 * 16), sequenceLength: 16 };
    const module = new URL("failing-rank.js", import.meta.url);
    await withCrew({ module, venue: venueOf("threads", 2) }, async (crew) => {
      await crew.call("open", { ...TORCH, threads: 1 });
      await crew.call("start", { architecture, config: completeConfig(config, found) });
      await crew.call("refuseMemory", "silu");
      await expect(crew.call("step", 1, batch)).rejects.toMatchObject(refusal("running step 1", "Rank 1: "));
    });
  });
});
