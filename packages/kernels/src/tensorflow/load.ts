import util from "node:util";
import { isMainThread } from "node:worker_threads";
import { InputError, requireFrom } from "@offramp/base";
import { tf } from "../tfjs/library.js";
import { SETUP_COMMAND } from "../torch/wheel.js";
import { DEFAULT_VARIABLES, type Placement, placementVariables } from "./environment.js";
import { findBinding, loadFailure, PACKAGE_NAME } from "./installation.js";
import { type NodeBackend, TFJS_NAME } from "./raw-ops.js";

/** TensorFlow reads its devices and threads from the environment, once in a process. This is what it was told. */
let started: { readonly threads: number | undefined; readonly gpusHidden: boolean } | undefined;

/** Loads TensorFlow if need be, and throws unless it is placed as asked. */
export function loadTensorflow(placement: Placement): { node: NodeBackend; threads: number | undefined } {
  const { device, threads } = placement;
  if (threads !== undefined && !(Number.isInteger(threads) && threads > 0)) {
    throw new InputError(`The number of threads must be a positive whole number, not ${threads}.`);
  }
  if (!started) {
    start(placement);
    started = { threads, gpusHidden: device === "cpu" };
  }
  const node = tf.findBackend(TFJS_NAME) as unknown as NodeBackend;

  if (device === "cuda" && !node.isUsingGpuDevice && !started.gpusHidden) {
    throw new InputError(
      `The device "cuda" was asked for, but TensorFlow ${node.binding.TF_Version} can use no GPU. It needs an NVIDIA ` +
        "driver, a CUDA build of libtensorflow, and that build's CUDA libraries (CUDA 11 and cuDNN 8 for 2.9.1). " +
        'Set TF_CPP_MIN_LOG_LEVEL=0 to see what it looked for, or choose the device "cpu". ' +
        `For the torch backend instead, run "pip install torch", and then ${SETUP_COMMAND}.`,
    );
  }
  const wrongDevice = device === (node.isUsingGpuDevice ? "cpu" : "cuda");
  if (wrongDevice || (threads !== undefined && threads !== started.threads)) {
    throw new InputError(
      `TensorFlow has already started on the ${node.isUsingGpuDevice ? "GPU" : "CPU"} with ` +
        `${started.threads ?? "its default number of"} threads, and cannot change either. Use another process.`,
    );
  }
  return { node, threads: started.threads };
}

function start(placement: Placement): void {
  findBinding();
  // A worker's changes to process.env never reach native code, and the binding fails in a second thread.
  if (!isMainThread) {
    throw new InputError("The tensorflow backend cannot run in a worker thread. Use one process for each device.");
  }
  if (tf.findBackendFactory(TFJS_NAME) && placement.threads !== undefined) {
    throw new InputError(`The number of threads cannot be set, because ${PACKAGE_NAME} has already been imported.`);
  }

  // The package calls these two, which Node 23 removed and Node 22 warns about.
  Object.assign(util, { isArray: Array.isArray, isNullOrUndefined: (value: unknown) => value == null });

  for (const [name, value] of Object.entries(DEFAULT_VARIABLES)) process.env[name] ??= value;
  const variables = placementVariables(placement);
  const before = { ...process.env };
  Object.assign(process.env, variables);
  try {
    requireFrom(import.meta.url)(PACKAGE_NAME);
  } catch (cause) {
    throw new InputError(loadFailure(cause instanceof Error ? cause.message : String(cause)), { cause });
  } finally {
    // Child processes make their own choice.
    for (const name of Object.keys(variables)) {
      if (name in before) process.env[name] = before[name];
      else delete process.env[name];
    }
  }
}
