import assert from "node:assert/strict";
import { cpus } from "node:os";
import { availableThreads } from "@offramp/base";
import { openBackend, setupTorch } from "@offramp/kernels";
import type { Context } from "./context.js";

/** Sets the backend up as a user would, and opens the device. */
export async function build({ device, python }: Context): Promise<void> {
  const { version, directory, gpus } = await setupTorch({ python, onNotice: console.log });
  console.log(`PyTorch ${version} in ${directory}, Node ${process.version}.`);
  console.log(`CPU: ${cpus()[0]?.model}, ${availableThreads()} threads. GPUs: ${gpus.join("; ") || "none"}.`);
  const ops = await openBackend({ backend: "torch", device, precision: "fastest" });
  console.log(`The stages run on ${ops.device}, where the fastest precision is ${ops.precision}.`);
  assert.equal(ops.onHost, device === "cpu", `${device} was asked for`);
}
