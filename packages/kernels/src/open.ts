import { InputError } from "./errors.js";
import { fastestOf, precisionsToTime } from "./fastest.js";
import { loadAddon } from "./native/addon.js";
import { openNativeBackend } from "./native/backend.js";
import { COMPILER_REMEDY } from "./native/compiler.js";
import type { Backend, BackendName, Precision } from "./ops.js";
import { openReferenceBackend } from "./reference/backend.js";
import { openTensorflowBackend } from "./tensorflow/backend.js";

export interface BackendOptions {
  /** Default: `tensorflow` for the device `cuda`; else `native`, or `reference` if the addon cannot be built. */
  readonly backend?: BackendName | undefined;
  /** `auto` takes a GPU if the backend is `tensorflow` and finds one. `cuda` without one is an error. */
  readonly device?: "auto" | "cpu" | "cuda" | undefined;
  /** Default: the CPUs that this process may use. */
  readonly threads?: number | undefined;
  /** Of a process among those of its host. It picks the GPU. */
  readonly localRank?: number | undefined;
  /** Default: `fp32`. `fastest` times those that can pay on this machine. */
  readonly precision?: Precision | "fastest" | undefined;
  /** Hears what a user should be told: that the addon is being compiled, or that the slow backend is in use. */
  readonly onNotice?: ((message: string) => void) | undefined;
}

export async function chooseBackend({ backend, device, onNotice }: BackendOptions): Promise<BackendName> {
  if (device === "cuda") {
    if (backend === undefined || backend === "tensorflow") return "tensorflow";
    throw new InputError(`The ${backend} backend runs only on the CPU. For --device cuda, use --backend tensorflow.`);
  }
  if (backend !== undefined && backend !== "native") return backend;
  try {
    await loadAddon(() => onNotice?.("Compiling the native kernels. This happens once."));
    return "native";
  } catch (error) {
    const cause = `the native kernels could not be built: ${(error as Error).message}. ${COMPILER_REMEDY}`;
    if (backend === "native") throw new InputError(`--backend native cannot run, because ${cause}`);
    onNotice?.(`Using the slow reference backend, which suits only toy models, because ${cause}`);
    return "reference";
  }
}

export async function openBackend(options: BackendOptions = {}): Promise<Backend> {
  const { device = "auto", threads, localRank, precision = "fp32" } = options;
  const name = await chooseBackend(options);
  const open = async (chosen: Precision): Promise<Backend> => {
    if (name === "native") return openNativeBackend({ precision: chosen, threads });
    if (name === "tensorflow") return openTensorflowBackend({ precision: chosen, device, threads, localRank });
    return openReferenceBackend(chosen);
  };
  if (precision !== "fastest") return open(precision);
  const candidates: Backend[] = [];
  for (const candidate of await precisionsToTime(name)) candidates.push(await open(candidate));
  return fastestOf(candidates);
}
