import type { Backend, Precision } from "../ops.js";
import { composeOps, runOp } from "../reference/compose.js";
import { tf } from "../tfjs.js";
import type { Placement } from "./environment.js";
import { describeDevice, loadTensorflow } from "./load.js";
import { tensorflowPrimitives } from "./primitives.js";
import { RawOps, TFJS_NAME } from "./raw-ops.js";

export interface TensorflowOptions extends Placement {
  readonly precision: Precision;
}

/** The reference compositions on TensorFlow's kernels. The first call in a process fixes the device and the threads. */
export async function openTensorflowBackend(options: TensorflowOptions): Promise<Backend> {
  const { precision } = options;
  const { node, threads } = loadTensorflow(options);
  const raw = new RawOps(node);

  return {
    ...composeOps(TFJS_NAME, tensorflowPrimitives(node, raw, precision)),
    // A slice can share its source's memory, and some state is written in place.
    sliceRows: (input, first, count) => runOp(TFJS_NAME, () => raw.run("DeepCopy", [tf.slice(input, first, count)])),
    name: "tensorflow",
    precision,
    device: describeDevice(node.binding.TF_Version, node.isUsingGpuDevice, threads, options.localRank),
    onHost: !node.isUsingGpuDevice,
  };
}
