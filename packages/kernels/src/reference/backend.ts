import { QuietCpuBackend, registerHostBackend } from "../host-backend.js";
import type { Backend, Precision } from "../ops.js";
import { composeOps } from "./compose.js";
import { hostPrimitives } from "./primitives.js";
import { splitByRuns } from "./split-kernel.js";

const TFJS_NAME = "offramp-reference";

/** Stock TensorFlow.js ops in plain JavaScript: slow, but it needs no compiler, and the others are tested against it. */
export function openReferenceBackend(precision: Precision): Backend {
  registerHostBackend(TFJS_NAME, () => new QuietCpuBackend(), { SplitV: splitByRuns });
  return {
    ...composeOps(TFJS_NAME, hostPrimitives(precision)),
    name: "reference",
    precision,
    device: "CPU (JavaScript, 1 thread)",
    onHost: true,
  };
}
