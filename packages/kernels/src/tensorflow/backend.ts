import type { Backend } from "../backend.js";
import type { Precision } from "../ops.js";
import { rowByRow } from "../row-logits.js";
import { composeBackend } from "../tfjs/backend.js";
import { Runner } from "../tfjs/tensor.js";
import { describeDevice, type Placement } from "./environment.js";
import { loadTensorflow } from "./load.js";
import { deviceLogits } from "./logits.js";
import { tensorflowPrimitives } from "./primitives.js";
import { RawOps, TFJS_NAME } from "./raw-ops.js";

export interface TensorflowOptions extends Placement {
  readonly precision: Precision;
}

/** The compositions on TensorFlow's kernels. The first call in a process fixes the device and the threads. */
export async function openTensorflowBackend(options: TensorflowOptions): Promise<Backend> {
  const { node, threads } = loadTensorflow(options);
  const onGpu = node.isUsingGpuDevice;
  const { precision } = options;
  const [raw, runner] = [new RawOps(node), new Runner(TFJS_NAME)];
  const device = describeDevice(node.binding.TF_Version, onGpu, threads, options.localRank);
  return composeBackend(
    // TensorFlow chooses its order of summation by the shapes, which depend on all the rows of a pass.
    { name: "tensorflow", precision, device, onHost: !onGpu, exactRows: false },
    runner,
    (precision) => tensorflowPrimitives(node, raw, precision),
    rowByRow((source) => deviceLogits(runner, raw, source)),
  );
}
