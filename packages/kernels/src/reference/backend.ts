import type { Backend } from "../backend.js";
import { hostLogits, plainPasses } from "../host-logits.js";
import type { Precision } from "../ops.js";
import { rowByRow } from "../row-logits.js";
import { checkRow } from "../tensor.js";
import { composeBackend } from "../tfjs/backend.js";
import { Runner, unwrap } from "../tfjs/tensor.js";
import { registerCpuBackend } from "./cpu-backend.js";
import { hostPrimitives } from "./primitives.js";
import { splitByRuns } from "./split-kernel.js";

const TFJS_NAME = "offramp-reference";

/** Stock TensorFlow.js ops in plain JavaScript: slow, but it needs no compiler, and the others are tested against it. */
export function openReferenceBackend(precision: Precision): Backend {
  registerCpuBackend(TFJS_NAME, { SplitV: splitByRuns });
  const runner = new Runner(TFJS_NAME);
  const logitsOver = hostLogits(plainPasses);
  return composeBackend(
    { name: "reference", precision, device: "CPU (JavaScript, 1 thread)", onHost: true, exactRows: true },
    runner,
    hostPrimitives,
    rowByRow((source) => {
      const [width, values] = [checkRow(source), runner.run(() => unwrap(source.tensor)).dataSync<"float32">()];
      return logitsOver(values.subarray(source.row * width, (source.row + 1) * width));
    }),
  );
}
