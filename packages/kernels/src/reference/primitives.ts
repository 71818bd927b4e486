import type { Dropout, Precision } from "../ops.js";
import { dropThreshold, randomBits } from "../random.js";
import { matrixShape } from "../tensor.js";
import { tf } from "../tfjs/library.js";
import { type Primitives, roundToBf16, type Transposes } from "../tfjs/primitives.js";
import { loopedAttention } from "./looped-attention.js";

/** The primitives for the JavaScript backend, where a tensor's numbers are a typed array that is free to read. */
export function hostPrimitives(precision: Precision): Primitives {
  const keep = (matrix: tf.Tensor): tf.Tensor => matrix;
  const round = { fp32: keep, int16: keep, int8: keep, bf16: roundToBfloat16, fp16: roundToHalf }[precision];
  return {
    scoresPerChunk: 2 ** 15,
    round,
    operand: round,
    product: stockProduct,
    keepMask,
    addToRows,
    writeRows,
    detach: keep,
    planAttention: loopedAttention,
    softmaxLoss,
    sumOfSquares: (tensor) => tf.sum(tf.square(tensor)),
  };
}

function stockProduct(left: tf.Tensor, right: tf.Tensor, transposes: Transposes = {}): tf.Tensor {
  return tf.matMul(left, right, transposes.left, transposes.right);
}

// Stock ops cannot see a float's bits, or multiply 32-bit integers exactly, so the next three work on typed arrays.

function roundToBfloat16(matrix: tf.Tensor): tf.Tensor {
  return tf.tensor(roundToBf16(matrix.dataSync<"float32">().slice()), matrix.shape);
}

function roundToHalf(matrix: tf.Tensor): tf.Tensor {
  const rounded = matrix.dataSync<"float32">().map((value) => {
    const magnitude = Math.abs(value);
    if (!(magnitude < 65_520)) return value * Number.POSITIVE_INFINITY;
    // Eleven significant bits, and fewer below 2^-14. Adding 2^52 steps leaves a double no room for a part of one.
    const rounder = 2 ** (Math.max(-14, Math.floor(Math.log2(magnitude))) - 10 + 52);
    return Math.sign(value) * (magnitude + rounder - rounder);
  });
  return tf.tensor(rounded, matrix.shape);
}

function keepMask({ rate, key, firstRow }: Dropout, rows: number, columns: number): tf.Tensor {
  const threshold = dropThreshold(rate);
  const mask = new Float32Array(rows * columns);
  for (let row = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++) {
      mask[row * columns + column] = randomBits(key, firstRow + row, column) < threshold ? 0 : 1;
    }
  }
  return tf.tensor(mask, [rows, columns]);
}

function addToRows(table: tf.Variable, ids: Int32Array, rows: tf.Tensor): void {
  // Scattering sums repeated ids in one pass. Gather's own gradient takes a pass for every row of the table.
  table.assign(tf.add(table, tf.scatterND(tf.tensor(ids, [ids.length, 1]), rows, table.shape)));
}

function writeRows(table: tf.Variable, ids: tf.Tensor, rows: tf.Tensor): void {
  // `dataSync` gives the tensor's own array.
  const [into, from, [, width]] = [table.dataSync<"float32">(), rows.dataSync<"float32">(), matrixShape(rows)];
  for (const [row, id] of ids.dataSync().entries()) into.set(from.subarray(row * width, (row + 1) * width), id * width);
}

function softmaxLoss(logits: tf.Tensor, targets: Int32Array): { losses: tf.Tensor; logitsGradient: tf.Tensor } {
  const places = Array.from(targets, (target, row) => [row, target]);
  const isTarget = tf.scatterND(places, tf.ones([targets.length]), logits.shape);
  const logProbabilities = tf.logSoftmax(logits);
  return {
    losses: tf.neg(tf.sum(tf.mul(logProbabilities, isTarget), 1)),
    logitsGradient: tf.sub(tf.exp(logProbabilities), isTarget),
  };
}
