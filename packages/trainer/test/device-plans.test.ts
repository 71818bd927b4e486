import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Communicator, Mesh } from "@offramp/core-parallel";
import { expect, onTestFinished, test, vi } from "vitest";
import { shapeConfig } from "../dist/config/resolve.js";
import { pretrainSettingsSchema } from "../dist/config/schema.js";
import { dryRun } from "../dist/index.js";
import { planMemory } from "../dist/memory.js";
import { Stopwatch } from "../dist/shard/stopwatch.js";
import { trainedRun } from "./small-run.js";

const NATIVE = { name: "native", precision: "bf16", onHost: true };
const gpuOf = (gigabytes, precision = "bf16") => ({
  name: "torch",
  precision,
  onHost: false,
  memoryBytes: gigabytes * 1e9,
});

function planFor(target, settings = {}) {
  const { config, architecture } = shapeConfig(pretrainSettingsSchema.parse({ preset: "gpt2", ...settings }));
  return planMemory(architecture, config, target);
}

test("a GPU gets as large a micro-batch as pays and fits", () => {
  const training = { batchSize: 64 };
  const [large, small] = [80, 12].map((gigabytes) => planFor(gpuOf(gigabytes), { training }));
  expect([large.microBatchSize, small.microBatchSize]).toEqual([32, 11]);
  expect(small.expectedDeviceBytes).toBeLessThan(0.75 * 12e9);
  expect(planFor(NATIVE, { preset: "tiny", training }).microBatchSize).toBe(16);
  expect(planFor(gpuOf(80), { preset: "tiny", training }).microBatchSize).toBe(64);
});

test("a model that is too large to fine-tune is told of the adapter that fits, if one does", () => {
  const { config, architecture } = shapeConfig(
    pretrainSettingsSchema.parse({ preset: "gpt2", model: { layers: 300 } }),
  );
  const { preset: _, ...finetuning } = config;
  const problemOn = (gigabytes) => planMemory(architecture, finetuning, gpuOf(gigabytes)).problem;
  expect(problemOn(40)).toMatch(/An adapter fits: add `lora.rank` 16 to this command\./);
  expect(problemOn(12)).toMatch(/add `lora.rank` 16 to this command, and set `training.recompute` to true\./);
  expect(problemOn(4)).not.toMatch(/adapter/);
});

test.each(["sum", "after"])("under an adapter, norms of the kind %s keep a state of each sublayer in bf16", (kind) => {
  const training = { seqLength: 512, microBatchSize: 1 };
  const { config, architecture } = shapeConfig(pretrainSettingsSchema.parse({ preset: "gpt2", training }));
  const adapted = { ...config, lora: { rank: 2, alpha: 2, dropout: 0 } };
  const [before, others] = ["before", kind].map((norms) => {
    const layerSpecs = architecture.layerSpecs.map((spec) => ({ ...spec, norms }));
    return planMemory({ ...architecture, layerSpecs }, adapted, NATIVE).expectedBytes;
  });
  expect(others - before).toBeGreaterThanOrEqual(512 * 2 * architecture.layers * 2 * architecture.hidden);
});

test("its tensors count against its own memory, and loading and saving against the host's", () => {
  const model = { layers: 300 };
  const [fitting, refused] = [80, 24].map((gigabytes) => planFor(gpuOf(gigabytes), { model }));
  expect(fitting.problem).toBeUndefined();
  expect(fitting.expectedDeviceBytes).toBeGreaterThan(14 * fitting.parameters);
  expect(fitting.expectedBytes).toBe(planFor(gpuOf(80)).expectedBytes);
  expect(refused.problem).toMatch(/of a GPU's memory, and the GPU has 24 GB.*`training.recompute`.*several GPUs/);
  expect(planFor(gpuOf(1e6), { model: { hidden: 49_152, vocabSize: 1e6, layers: 2 } }).problem).toMatch(/this process/);
  // Apple's GPUs have none of their own.
  const shared = planFor({ ...gpuOf(0), memoryBytes: undefined }, { model });
  expect([shared.expectedDeviceBytes, shared.expectedBytes > 14 * shared.parameters]).toEqual([undefined, true]);
});

test("Apple's GPUs keep every layer's attention probabilities", () => {
  const bytesOf = (onHost) =>
    planFor(
      { name: "torch", precision: "fp32", onHost },
      { model: { dropout: 0 }, training: { microBatchSize: 1, seqLength: 1024 } },
    ).expectedBytes;
  const [layers, heads] = [12, 12];
  expect(bytesOf(false) - bytesOf(true)).toBeGreaterThan(layers * heads * 1024 ** 2 * 4);
});

test("16 bits cost a copy of the weights and save on activations, and masks and dropout cost more", () => {
  const bytesOf = (precision, microBatchSize, changes) =>
    planFor(gpuOf(80, precision), { training: { microBatchSize, seqLength: 1024 }, ...changes }).expectedDeviceBytes;
  expect(bytesOf("bf16", 1)).toBeGreaterThan(bytesOf("fp32", 1));
  expect(bytesOf("bf16", 16)).toBeLessThan(bytesOf("fp32", 16));
  expect(bytesOf("bf16", 16, { resets: { attention: true } })).toBeGreaterThan(bytesOf("bf16", 16));
  expect(bytesOf("bf16", 1, { model: { dropout: 0.1, vocabSize: 300 } })).toBeGreaterThan(
    bytesOf("bf16", 1, { model: { vocabSize: 300 } }),
  );
});

test.each([
  ["a CPU run", {}, {}, { backend: undefined, device: "cpu" }],
  ["a released run", { hardware: undefined }, {}, { backend: undefined, device: "cpu" }],
  [
    "a GPU's run",
    { hardware: { backend: "tensorflow", onHost: false } },
    {},
    { backend: "tensorflow", device: "auto" },
  ],
  ["a run given another backend", {}, { backend: "reference" }, { backend: "reference", device: "auto" }],
])("%s resumes where it should, whatever auto would choose", async (_, stored, given, expected) => {
  const settings = await trainedRun({}, 3);
  const path = join(settings.out, "run.json");
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, "utf8")), ...stored }));
  const { backend, device } = (await dryRun({ ...settings, ...given })).config;
  expect({ backend, device }).toEqual(expected);
});

test("the wait for a device and its peak are recorded apart from the host's", () => {
  let seconds = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => 1000 * seconds);
  onTestFinished(() => clock.mockRestore());
  const measured = (ops) => {
    const stopwatch = new Stopwatch(new Mesh(Communicator.alone(), { data: 1, tensor: 1, pipeline: 1 }), ops);
    stopwatch.waitFor(() => seconds++);
    seconds += 2;
    stopwatch.record("optimizer", undefined, 0);
    const { time, device } = stopwatch.finish(0);
    return [time.optimizer, device];
  };
  expect(measured({ onHost: true })).toEqual([3, undefined]);
  expect(measured({ onHost: false, memory: () => ({ peak: 7 }) })).toEqual([2, { waitSeconds: 1, peakMemoryBytes: 7 }]);
});
