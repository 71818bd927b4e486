import type { Backend, BackendName, BackendOptions } from "../src/backend.js";
import { loadAddon } from "../src/native/addon.js";
import { openNativeBackend } from "../src/native/backend.js";
import type { Precision } from "../src/ops.js";
import { openReferenceBackend } from "../src/reference/backend.js";
import { openTensorflowBackend } from "../src/tensorflow/backend.js";
import { findBinding } from "../src/tensorflow/installation.js";
import { openTorchBackend } from "../src/torch/backend.js";
import { skipTorch } from "./torch.js";

export interface BackendUnderTest {
  label: string;
  name: BackendName;
  /** Why it cannot run here, if it cannot. */
  skip: string | undefined;
  open(precision: Precision): Promise<Backend>;
}

/** Only a missing package or binding is a reason to skip. A binding that does not work must fail. */
function reasonToSkipTensorflow() {
  if (process.env.OFFRAMP_REQUIRE_ALL) return undefined;
  try {
    findBinding();
    return undefined;
  } catch (error) {
    return (error as Error).message;
  }
}

/** `pnpm check-gpu` sets it, to test the torch backend on that device with no build of the native kernels. */
const askedDevice = process.env.OFFRAMP_TEST_DEVICE as BackendOptions["device"];

export const instructionSets = askedDevice ? [] : (await loadAddon()).instructionSets();

/** The VNNI sets add only integer products to training, and only the native backend has those. */
export function hasOwnProducts(label: string, precision: Precision) {
  if (precision === "int8") return /avx2|vnni|amx|neon-dot/.test(label);
  if (label.endsWith("neon-dot")) return false;
  if (precision !== "int16") return !label.endsWith("-vnni");
  return !/reference|tensorflow|torch|avx512$|bf16|amx/.test(label);
}

export const backendsUnderTest: BackendUnderTest[] = [
  {
    label: "reference",
    name: "reference",
    skip: undefined,
    open: async (precision) => openReferenceBackend(precision),
  },
  ...instructionSets.map(
    (instructionSet): BackendUnderTest => ({
      label: `native ${instructionSet}`,
      name: "native",
      skip: undefined,
      // An odd number of threads, so that work never divides evenly.
      open: (precision) => openNativeBackend({ precision, instructionSet, threads: 3 }),
    }),
  ),
  {
    label: "tensorflow",
    name: "tensorflow",
    skip: reasonToSkipTensorflow(),
    open: (precision) => openTensorflowBackend({ precision, device: "auto" }),
  },
  {
    label: "torch",
    name: "torch",
    skip: skipTorch,
    open: async (precision) => {
      const backend = await openTorchBackend({ precision, device: askedDevice ?? "auto", threads: 1 });
      if (askedDevice && backend.onHost !== (askedDevice === "cpu")) throw new Error(`it opened ${backend.device}`);
      return backend;
    },
  },
];
