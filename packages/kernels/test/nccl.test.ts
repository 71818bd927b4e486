// What of NCCL runs without a GPU. `pnpm check-gpu` runs the collectives themselves.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openTorchBackend } from "../src/torch/backend.js";
import { Device } from "../src/torch/device.js";
import { loadTorch } from "../src/torch/load.js";
import { ncclOf } from "../src/torch/nccl.js";
import { skipTorch } from "./torch.js";

test.skipIf(skipTorch)("tensors on the CPU do not go through NCCL", async () => {
  expect((await openTorchBackend({ device: "cpu" })).nccl()).toBeUndefined();
});

test.skipIf(skipTorch)("NCCL is the wheel's own, with every function, and its errors become messages", async () => {
  const { addon, wheel } = await loadTorch();
  const session = addon.open("cpu");
  const nccl = ncclOf(new Device(session, "cpu"));
  expect(nccl !== undefined).toBe(wheel.gpuKind === "CUDA" || wheel.gpuKind === "ROCm");
  if (!nccl) return;
  const header = join(wheel.directory, "../nvidia/nccl/include/nccl.h");
  if (existsSync(header)) {
    const numbers = readFileSync(header, "utf8").matchAll(/^#define NCCL_(?:MAJOR|MINOR|PATCH) (\d+)/gm);
    expect(nccl.version).toBe(Array.from(numbers, ([, number]) => number).join("."));
  }

  // With a GPU or without, this fails before any connection is tried.
  expect(() => nccl.join(new Int32Array(32), 1, -1)).toThrow(/^NCCL failed to join the other ranks: \w+/);
  expect(() => nccl.join(new Int32Array(31), 1, -1)).toThrow(/expected 32 numbers/);
  const collectives = session.collectives();
  collectives.abort();
  expect(() => collectives.join(new Int32Array(32), 1, -1)).toThrow(/NCCL has been shut down/);
});
