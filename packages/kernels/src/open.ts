import { InputError, type KnownOptions, knownOptions } from "@offramp/base";
import type { Backend, BackendName, BackendOptions } from "./backend.js";
import { loadAddon } from "./native/addon.js";
import { compilerRemedy } from "./native/compiler.js";
import { chooseInstructionSet } from "./native/engine.js";
import type { Precision } from "./ops.js";

export const backendOptions: KnownOptions<BackendOptions> = knownOptions("openBackend", {
  backend: true,
  device: true,
  threads: true,
  localRank: true,
  precision: true,
  onNotice: true,
});

export async function chooseBackend({ backend, device, onNotice }: BackendOptions): Promise<BackendName> {
  if (device === "cuda") {
    if (backend === undefined || backend === "tensorflow") return "tensorflow";
    throw new InputError(
      `The ${backend} backend runs only on the CPU. For \`device\` cuda, use \`backend\` tensorflow.`,
    );
  }
  if (backend !== undefined && backend !== "native") return backend;
  try {
    await loadAddon(onNotice);
    return "native";
  } catch (error) {
    const cause = `the native kernels could not be built: ${(error as Error).message}. ${compilerRemedy()}`;
    if (backend === "native") throw new InputError(`\`backend\` native cannot run, because ${cause}`);
    onNotice?.(`Using the slow reference backend, which suits only toy models, because ${cause}`);
    return "reference";
  }
}

/** The narrowest products that each instruction set has instructions for. Any other set keeps fp32. */
const FASTEST: Readonly<Record<string, Precision>> = {
  avx2: "int16",
  "avx2-vnni": "int16",
  avx512: "int16",
  "avx512-vnni": "int16",
  "avx512-bf16": "bf16",
  amx: "bf16",
};

/** The precision changes what a seed trains, so it follows from the CPU's features alone and never from a timing. */
export async function fastestPrecision(backend: BackendName): Promise<Precision> {
  return (backend === "native" && FASTEST[await chooseInstructionSet()]) || "fp32";
}

export async function openBackend(options: BackendOptions = {}): Promise<Backend> {
  backendOptions.check(options);
  const { threads, precision: asked = "fp32" } = options;
  const name = await chooseBackend(options);
  const precision = asked === "fastest" ? await fastestPrecision(name) : asked;
  // Each is imported only now, because loading TensorFlow.js takes longer than all else at start-up.
  if (name === "native") return (await import("./native/backend.js")).openNativeBackend({ precision, threads });
  if (name === "torch") return (await import("./torch/backend.js")).openTorchBackend({ ...options, precision });
  if (name === "reference") return (await import("./reference/backend.js")).openReferenceBackend(precision);
  return (await import("./tensorflow/backend.js")).openTensorflowBackend({ ...options, precision });
}
