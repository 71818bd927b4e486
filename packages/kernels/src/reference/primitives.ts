import type { Dropout, Precision, Weight } from "../ops.js";
import { dropThreshold, randomBits } from "../random.js";
import { tf } from "../tfjs.js";

/** Which operands of a matrix product are transposed first. */
export interface Transposes {
  readonly left?: boolean;
  readonly right?: boolean;
}

/**
 * The steps that a backend may do better than stock ops do. The compositions in this folder call them inside a `tidy`,
 * and use stock ops for everything else.
 */
export interface Primitives {
  /** Attention takes as many whole sequences at a time as have this many scores, and at least one. */
  readonly scoresPerChunk: number;
  /** `matrix` rounded to the backend's precision, as float32. */
  round(matrix: tf.Tensor): tf.Tensor;
  /** `matrix` rounded to the backend's precision, in a form that only `product` need understand. */
  operand(matrix: tf.Tensor): tf.Tensor;
  product(left: tf.Tensor, right: tf.Tensor, transposes?: Transposes): tf.Tensor;
  /** [rows, columns]: 0 where an element is dropped, and 1 elsewhere. */
  keepMask(dropout: Dropout, rows: number, columns: number): tf.Tensor;
  /** Adds row i of `rows` to row `ids[i]` of `table`. Ids may repeat. */
  addToRows(table: tf.Variable, ids: Int32Array, rows: tf.Tensor): void;
  /** Overwrites the rows of `table` from `first` onwards. */
  writeRows(table: tf.Variable, first: number, rows: tf.Tensor): void;
  /** Each row's loss, [rows], and that loss's gradient for the row's logits. No target is negative. */
  softmaxLoss(logits: tf.Tensor, targets: Int32Array): { losses: tf.Tensor; logitsGradient: tf.Tensor };
  /** A scalar. */
  sumOfSquares(tensor: tf.Tensor): tf.Tensor;
}

/** The primitives for the JavaScript backend, where a tensor's numbers are a typed array that is free to read. */
export function hostPrimitives(precision: Precision): Primitives {
  const keep = (matrix: tf.Tensor): tf.Tensor => matrix;
  const round = { fp32: keep, int16: keep, bf16: roundToBfloat16, fp16: roundToHalf }[precision];
  return {
    scoresPerChunk: 2 ** 15,
    round,
    operand: round,
    product: stockProduct,
    keepMask,
    addToRows,
    writeRows,
    softmaxLoss,
    sumOfSquares: (tensor) => tf.sum(tf.square(tensor)),
  };
}

function stockProduct(left: tf.Tensor, right: tf.Tensor, transposes: Transposes = {}): tf.Tensor {
  return tf.matMul(left, right, transposes.left, transposes.right);
}

export function matrixShape(matrix: tf.Tensor): [rows: number, columns: number] {
  if (matrix.rank !== 2) throw new RangeError(`Expected a matrix, but the shape is [${matrix.shape.join(", ")}]`);
  return matrix.shape as [number, number];
}

/** Adds to a weight's gradient. The addend is a function, so that a frozen weight costs nothing. */
export function accumulate(weight: Weight | undefined, addend: () => tf.Tensor): void {
  weight?.gradient?.assign(tf.add(weight.gradient, addend()));
}

/** Throws unless every id is a row of `table`. A GPU would read zeros instead, and say nothing. */
export function checkIds(ids: Int32Array, table: tf.Tensor): void {
  const [entries] = matrixShape(table);
  const stray = ids.find((id) => id < 0 || id >= entries);
  if (stray !== undefined) throw new RangeError(`Id ${stray} is outside a table of ${entries} rows`);
}

// Stock ops cannot see a float's bits, or multiply 32-bit integers exactly, so the next three work on typed arrays.

function roundToBfloat16(matrix: tf.Tensor): tf.Tensor {
  const values = matrix.dataSync<"float32">().slice();
  const words = new Uint32Array(values.buffer);
  for (let index = 0; index < words.length; index++) {
    const word = words[index] as number;
    // Just under half a step, plus the last bit that is kept, sends ties to even. A NaN could carry into the sign.
    if (!Number.isNaN(values[index])) words[index] = (word + 0x7fff + ((word >>> 16) & 1)) & 0xffff0000;
  }
  return tf.tensor(values, matrix.shape);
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

function writeRows(table: tf.Variable, first: number, rows: tf.Tensor): void {
  const [count] = matrixShape(rows);
  const [before, , after] = tf.split(table, [first, count, matrixShape(table)[0] - first - count]);
  table.assign(tf.concat([before as tf.Tensor, rows, after as tf.Tensor]));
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
