import type { Heads } from "../ops.js";
import { matrixShape } from "../tensor.js";
import { tf } from "./library.js";

type Pair = [tf.Tensor, tf.Tensor];

/** Turns the query and key heads by `angles`, or with a `direction` of -1 turns them back. */
export function rotate(qkv: tf.Tensor, angles: tf.Tensor, layout: Heads, direction: 1 | -1): tf.Tensor {
  const { heads, kvHeads, headSize } = layout;
  const [rows] = matrixShape(qkv);
  const [period, rotated] = matrixShape(angles);
  const positions = Int32Array.from({ length: rows }, (_, row) => row % period);
  const ofRows = period === rows ? angles : tf.gather(angles, tf.tensor1d(positions));
  // Each [rows, 1, rotated / 2].
  const [cosines, sines] = tf.split(tf.reshape(ofRows, [rows, 1, rotated]), 2, 2) as Pair;
  const signedSines = direction === 1 ? sines : tf.neg(sines);

  const [turning, values] = tf.split(tf.reshape(qkv, [rows, -1, headSize]), [heads + kvHeads, kvHeads], 1) as Pair;
  const widths = [rotated / 2, rotated / 2, ...(rotated < headSize ? [headSize - rotated] : [])];
  const [x, y, ...passing] = tf.split(turning, widths, 2) as [...Pair, ...tf.Tensor[]];
  const turnedX = tf.sub(tf.mul(x, cosines), tf.mul(y, signedSines));
  const turnedY = tf.add(tf.mul(y, cosines), tf.mul(x, signedSines));
  return tf.reshape(tf.concat([tf.concat([turnedX, turnedY, ...passing], 2), values], 1), qkv.shape);
}
