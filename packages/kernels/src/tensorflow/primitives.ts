import type { Precision } from "../ops.js";
import { tf } from "../tfjs/library.js";
import type { Primitives, Transposes } from "../tfjs/primitives.js";
import { paddedAttention } from "./padded-attention.js";
import { keepMask } from "./random.js";
import type { NodeBackend, RawOps } from "./raw-ops.js";

/** TensorFlow's own ops for the steps that the compositions leave to a backend. */
export function tensorflowPrimitives(node: NodeBackend, raw: RawOps, precision: Precision): Primitives {
  const matMul = (left: tf.Tensor, right: tf.Tensor, transposes: Transposes = {}): tf.Tensor =>
    raw.run("MatMul", [left, right], { transpose_a: transposes.left ?? false, transpose_b: transposes.right ?? false });
  const narrow = (matrix: tf.Tensor): tf.Tensor => raw.cast(matrix, precision === "fp16" ? "half" : "bfloat16");
  const round = (matrix: tf.Tensor): tf.Tensor =>
    precision === "bf16" || precision === "fp16" ? raw.cast(narrow(matrix), "float32") : matrix;
  const onGpu = node.isUsingGpuDevice;
  // On a CPU, TensorFlow's fp16 product would sum in fp16 too.
  const staysNarrow = {
    fp32: false,
    int16: false,
    int8: false,
    bf16: hasBfloat16MatMul(node.binding.TF_Version, onGpu),
    fp16: onGpu,
  }[precision];

  return {
    // A GPU wants few, large ops, and a CPU wants the scores to stay in its cache.
    scoresPerChunk: onGpu ? 2 ** 26 : 2 ** 20,
    round,
    operand: staysNarrow ? narrow : round,
    // It sums in fp32, but TensorFlow has no kernel that then leaves the result in fp32.
    product: staysNarrow ? (...args) => raw.cast(matMul(...args), "float32") : matMul,
    keepMask: (...args) => keepMask(raw, ...args),

    // The next two write in place, which saves copying a whole embedding table or cache to change a few rows.
    addToRows: (table, ids, rows) => {
      // InplaceAdd's threads on a GPU would race over a repeated id, so repeats are summed first.
      const slots = new Map([...new Set(ids)].map((id, slot) => [id, slot]));
      const slotOfRow = tf.tensor1d(ids.map((id) => slots.get(id) as number));
      const sums = raw.run("UnsortedSegmentSum", [rows, slotOfRow, tf.scalar(slots.size, "int32")]);
      raw.run("InplaceAdd", [table, tf.tensor1d(Int32Array.from(slots.keys())), sums]);
    },
    writeRows: (table, ids, rows) => void raw.run("InplaceUpdate", [table, ids, rows]),
    detach: (tensor) => raw.run("DeepCopy", [tensor]),

    planAttention: (...args) => paddedAttention(raw, ...args),
    softmaxLoss: (logits, targets) => {
      const outputs = raw.runForMany("SparseSoftmaxCrossEntropyWithLogits", [logits, tf.tensor1d(targets)], {}, 2);
      const [losses, logitsGradient] = outputs as [tf.Tensor, tf.Tensor];
      return { losses, logitsGradient };
    },
    sumOfSquares: (tensor) => tf.mul(raw.run("L2Loss", [tensor]), 2),
  };
}

/** An older TensorFlow has no such GPU kernel, and would move every product to the CPU without a word. */
export function hasBfloat16MatMul(version: string, onGpu: boolean): boolean {
  const [major = 0, minor = 0] = version.split(".").map(Number);
  return !onGpu || major > 2 || minor >= 13;
}
