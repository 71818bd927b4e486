import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { InputError, isInputError, type KnownOptions, knownOptions, packageFile, refuseIf } from "@offramp/base";
import type { Precision } from "../ops.js";
import { addonPath, buildTorchAddon, builtTorchAddon } from "./build.js";
import { findWheel, type WheelSource } from "./find-wheel.js";
import { loadFailure } from "./load.js";
import { recordedWheel, recordWheel, type Wheel } from "./wheel.js";

const PROBE = "../../dist/torch/probe/main.js";

export interface Findings {
  /** What the backend runs on by default, as `Backend.device` says it. */
  readonly device: string;
  /** The fastest there. */
  readonly precision: Precision;
  /** The name and memory of each that it can use. */
  readonly gpus: readonly string[];
  /** If there are none: why, and the remedy. */
  readonly gpuProblem?: string;
}

export interface TorchSetupOptions extends WheelSource {
  /** Hears that the addon is being compiled. */
  readonly onNotice?: ((message: string) => void) | undefined;
}

export type TorchSetup = Pick<Wheel, "directory" | "version"> & Findings & { readonly addonPath: string };

const setupOptions: KnownOptions<TorchSetupOptions> = knownOptions("setupTorch", {
  python: true,
  wheel: true,
  onNotice: true,
});

async function probe(wheel: Wheel, path: string): Promise<Findings> {
  const main = fileURLToPath(packageFile(import.meta.url, PROBE));
  try {
    const { stdout } = await promisify(execFile)(process.execPath, [main, path, JSON.stringify(wheel)]);
    // A driver may print too.
    return JSON.parse(stdout.split("\n").findLast((line) => line.startsWith("{")) as string);
  } catch (cause) {
    const { stderr, signal, message } = cause as Error & { stderr?: string; signal?: string };
    throw new InputError(loadFailure(wheel, stderr?.trim() || signal || message), { cause });
  }
}

/**
 * Finds an installed PyTorch, builds the addon for it unless that has been done, and records it for this user. The
 * record changes only once the addon has run an op, so a failure leaves an earlier set-up as it was.
 */
export async function setupTorch(options: TorchSetupOptions = {}): Promise<TorchSetup> {
  setupOptions.check(options);
  refuseIf(
    process.platform === "win32",
    "The torch backend cannot be built on Windows. Use WSL, which can reach a GPU.",
  );
  const wheel = await findWheel(options);
  const path = addonPath(wheel);
  // One that no longer loads is built again.
  let findings = existsSync(path) ? await probe(wheel, path).catch(() => undefined) : undefined;
  if (!findings) {
    await buildTorchAddon(wheel, options.onNotice, async (built) => {
      findings = await probe(wheel, built);
    });
  }
  await recordWheel(wheel);
  return { directory: wheel.directory, version: wheel.version, addonPath: path, ...(findings as Findings) };
}

export interface TorchStatus extends Omit<Findings, "device"> {
  readonly available: boolean;
  /** The device and the version, or what is missing and how to get it. */
  readonly detail: string;
}

/** Whether the backend can run. It loads nothing into this process. */
export async function torchStatus(onNotice?: (message: string) => void): Promise<TorchStatus> {
  try {
    const wheel = recordedWheel();
    const { device, ...findings } = await probe(wheel, await builtTorchAddon(wheel, onNotice));
    return { available: true, detail: `${device}, from ${wheel.directory}`, ...findings };
  } catch (error) {
    if (isInputError(error)) return { available: false, detail: error.message, precision: "fp32", gpus: [] };
    throw error;
  }
}
