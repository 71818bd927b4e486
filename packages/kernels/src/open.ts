import { InputError, isInputError, type KnownOptions, knownOptions } from "@offramp/base";
import type { Backend, BackendName, BackendOptions } from "./backend.js";
import { loadAddon } from "./native/addon.js";
import { findBuilt } from "./native/build.js";
import { compilerRemedy } from "./native/compiler.js";
import { chooseInstructionSet } from "./native/engine.js";
import { usualPrecisionOn } from "./native/precisions.js";
import { isIntegerPrecision, type Precision } from "./ops.js";
import { findBinding } from "./tensorflow/installation.js";
import { expectsTorchGpu, findsTorchGpu } from "./torch/auto.js";
import { builtTorchAddon } from "./torch/build.js";
import { isTorchSetUp, recordedWheel, SETUP_COMMAND } from "./torch/wheel.js";

export const backendOptions: KnownOptions<BackendOptions> = knownOptions("openBackend", {
  backend: true,
  device: true,
  threads: true,
  localRank: true,
  precision: true,
  fromScratch: true,
  weightType: true,
  onNotice: true,
});

/** Whether the device `auto` may take a GPU through torch. Settings that only `native` has keep it there. */
function leavesToTorch({ backend, device = "auto", precision, weightType }: BackendOptions): boolean {
  if (device !== "auto") return false;
  return backend ? backend === "torch" : !isIntegerPrecision(precision) && !weightType?.startsWith("int");
}

/**
 * Whether each backend opened with these options should have a process to itself, and not a thread: TensorFlow must,
 * and a GPU is driven so. It loads nothing, so it may be true for a GPU that `auto` then finds unusable.
 */
export function needsOwnProcess(options: BackendOptions): boolean {
  const { backend, device } = options;
  if (backend === "tensorflow" || device === "cuda" || device === "mps") return true;
  return leavesToTorch(options) && expectsTorchGpu();
}

function hasTensorflow(): boolean {
  try {
    return Boolean(findBinding());
  } catch {
    return false;
  }
}

function backendForGpu(device: "cuda" | "mps", backend: BackendName | undefined): BackendName {
  if (backend === "torch" || (backend === "tensorflow" && device === "cuda")) return backend;
  if (backend !== undefined) {
    const limit = backend === "tensorflow" ? "cannot use Apple's GPUs" : "runs only on the CPU";
    throw new InputError(`The ${backend} backend ${limit}. For \`device\` ${device}, use \`backend\` torch.`);
  }
  if (isTorchSetUp()) return "torch";
  if (device === "cuda" && hasTensorflow()) return "tensorflow";
  throw new InputError(
    `\`device\` ${device} needs a backend for GPUs, and none is set up. Run "pip install torch", and then ${SETUP_COMMAND}.`,
  );
}

/** Whether `openBackend` would run torch on a GPU. With `cuda` or `mps`, it is opening that finds out if there is one. */
export async function usesTorchGpu(options: BackendOptions): Promise<boolean> {
  const { backend, device } = options;
  if (device === "cuda" || device === "mps") return backendForGpu(device, backend) === "torch";
  return leavesToTorch(options) && findsTorchGpu();
}

/** It also compiles that backend's addon if need be, so that ranks which start afterwards do not each do so. */
export async function chooseBackend(options: BackendOptions): Promise<BackendName> {
  const { device, onNotice } = options;
  const backend = device === "cuda" || device === "mps" ? backendForGpu(device, options.backend) : options.backend;
  if (backend === "torch") await builtTorchAddon(recordedWheel(), onNotice);
  if (backend === undefined && leavesToTorch(options) && (await findsTorchGpu(onNotice))) return "torch";
  if (backend !== undefined && backend !== "native") return backend;
  try {
    await loadAddon(onNotice);
    return "native";
  } catch (error) {
    if (isInputError(error) && error.fault === "bundled") throw error;
    const cause = `the native kernels could not be built: ${(error as Error).message}. ${compilerRemedy()}`;
    if (backend === "native") throw new InputError(`\`backend\` native cannot run, because ${cause}`);
    onNotice?.(`Using the slow reference backend, which suits only toy models, because ${cause}`);
    return "reference";
  }
}

/** The precision changes what a seed trains, so it follows from the hardware's features alone and never from a timing. */
export async function fastestPrecision(backend: BackendName, fromScratch: boolean = false): Promise<Precision> {
  if (backend === "torch") return (await openBackend({ backend, precision: "fastest" })).precision;
  return backend === "native" ? usualPrecisionOn(await chooseInstructionSet(), fromScratch) : "fp32";
}

/** What `fastest` would be on `native`, if that can be told without compiling. */
export async function expectedNativePrecision(fromScratch: boolean): Promise<Precision | undefined> {
  return findBuilt() ? fastestPrecision("native", fromScratch) : undefined;
}

export async function openBackend(options: BackendOptions = {}): Promise<Backend> {
  backendOptions.check(options);
  const { threads, precision: asked = "fp32" } = options;
  const name = await chooseBackend(options);
  // Each is imported only now, because loading TensorFlow.js takes longer than all else at start-up.
  if (name === "torch") return (await import("./torch/backend.js")).openTorchBackend(options);
  const precision = asked === "fastest" ? await fastestPrecision(name, options.fromScratch) : asked;
  if (name === "native") return (await import("./native/backend.js")).openNativeBackend({ precision, threads });
  if (name === "reference") return (await import("./reference/backend.js")).openReferenceBackend(precision);
  return (await import("./tensorflow/backend.js")).openTensorflowBackend({ ...options, precision });
}
