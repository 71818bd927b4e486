import type { Dropout, Heads, Weight } from "../ops.js";
import type { PaddedPlan } from "../padded-plan.js";
import { checkIds } from "../tensor.js";
import { tf } from "./library.js";
import { unwrap } from "./tensor.js";

/** Which operands of a matrix product are transposed first. */
export interface Transposes {
  readonly left?: boolean;
  readonly right?: boolean;
}

/** From a pass's scaled queries, [rows, heads * headSize], and a cache that holds its rows, to a result of the same shape. */
export type PlannedAttention = (queries: tf.Tensor, entries: tf.Tensor) => tf.Tensor;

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
  /** Overwrites row `ids[i]` of `table` with row i of `rows`, in place. */
  writeRows(table: tf.Variable, ids: tf.Tensor, rows: tf.Tensor): void;
  /** The same numbers, in memory that those two cannot change. A slice may share its source's. */
  detach(tensor: tf.Tensor): tf.Tensor;
  /** Prepares what the layers of a pass share. `keep` makes a tensor last until the pass ends. */
  planAttention(plan: PaddedPlan, heads: Heads, keep: (tensor: tf.Tensor) => tf.Tensor): PlannedAttention;
  /** Each row's loss, [rows], and that loss's gradient for the row's logits. No target is negative. */
  softmaxLoss(logits: tf.Tensor, targets: Int32Array): { losses: tf.Tensor; logitsGradient: tf.Tensor };
  /** A scalar. */
  sumOfSquares(tensor: tf.Tensor): tf.Tensor;
}

/** Adds to a weight's gradient. The addend is a function, so that a frozen weight costs nothing. */
export function accumulate(weight: Weight | undefined, addend: () => tf.Tensor): void {
  const gradient = weight?.gradient && unwrap(weight.gradient);
  gradient?.assign(tf.add(gradient, addend()));
}

export function embedding({ value }: Weight, ids: Int32Array): tf.Tensor {
  checkIds(ids, value);
  return tf.gather(unwrap(value), tf.tensor1d(ids));
}

/** Rounds in place. */
export function roundToBf16(values: Float32Array): Float32Array {
  const words = new Uint32Array(values.buffer, values.byteOffset, values.length);
  for (let index = 0; index < words.length; index++) {
    const word = words[index] as number;
    // Just under half a step, plus the last bit that is kept, sends ties to even. A NaN could carry into the sign.
    if (!Number.isNaN(values[index])) words[index] = (word + 0x7fff + ((word >>> 16) & 1)) & 0xffff0000;
  }
  return values;
}
