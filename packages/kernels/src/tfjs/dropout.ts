import type { Dropout } from "../ops.js";
import { matrixShape, sizeOf } from "../tensor.js";
import { tf } from "./library.js";
import type { Primitives } from "./primitives.js";

export function dropout(
  primitives: Primitives,
  input: tf.Tensor,
  settings: Dropout,
  groupScales?: Float32Array,
): tf.Tensor {
  const dropped = dropper(primitives, settings, matrixShape(input))(input);
  // A clone, because the caller owns the result even if nothing was dropped.
  if (!groupScales) return tf.clone(dropped);
  const groups = groupScales.length;
  return tf.reshape(tf.mul(tf.reshape(dropped, [groups, -1]), tf.tensor(groupScales, [groups, 1])), input.shape);
}

/** Draws one mask, and returns a function that applies it to tensors of `shape`, whose last axis is the column. */
export function dropper(
  primitives: Primitives,
  settings: Dropout | undefined,
  shape: readonly number[],
): (tensor: tf.Tensor) => tf.Tensor {
  if (!settings || settings.rate === 0) return (tensor) => tensor;
  const columns = shape.at(-1) as number;
  const mask = primitives.keepMask(settings, sizeOf(shape) / columns, columns);
  const factors = tf.mul(tf.reshape(mask, [...shape]), 1 / (1 - settings.rate));
  return (tensor) => tf.mul(tensor, factors);
}
