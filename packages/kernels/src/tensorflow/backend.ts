import type { Backend } from "../backend.js";
import type { Precision } from "../ops.js";
import { composeBackend } from "../tfjs/backend.js";
import { Runner } from "../tfjs/tensor.js";
import { describeDevice, type Placement } from "./environment.js";
import { loadTensorflow } from "./load.js";
import { deviceLogits } from "./logits.js";
import { tensorflowPrimitives } from "./primitives.js";
import { RawOps, TFJS_NAME } from "./raw-ops.js";

export interface TensorflowOptions extends Placement {
  readonly precision: Precision;
  /** Tests set this to decode on a CPU in the padded tiles that a GPU gets. */
  readonly tileRows?: number;
}

/** A GPU multiplies this many rows as quickly as one. */
const GPU_TILE_ROWS = 16;

/** The compositions on TensorFlow's kernels. The first call in a process fixes the device and the threads. */
export async function openTensorflowBackend(options: TensorflowOptions): Promise<Backend> {
  const { node, threads } = loadTensorflow(options);
  const onGpu = node.isUsingGpuDevice;
  const { precision, tileRows = onGpu ? GPU_TILE_ROWS : 1 } = options;
  const [raw, runner] = [new RawOps(node), new Runner(TFJS_NAME)];
  const device = describeDevice(node.binding.TF_Version, onGpu, threads, options.localRank);
  return composeBackend(
    { name: "tensorflow", precision, device, onHost: !onGpu },
    runner,
    (precision) => tensorflowPrimitives(node, raw, precision, tileRows),
    (source) => deviceLogits(runner, raw, source),
  );
}
