import type { Norm } from "../ops.js";
import { tf } from "./library.js";
import { accumulate } from "./primitives.js";
import { unwrap } from "./tensor.js";

export function norm(input: tf.Tensor, layer: Norm): tf.Tensor {
  const scaled = tf.mul(normalise(input, layer).normalised, unwrap(layer.gain.value));
  return layer.bias ? tf.add(scaled, unwrap(layer.bias.value)) : scaled;
}

export function normBackward(outputGradient: tf.Tensor, input: tf.Tensor, layer: Norm): tf.Tensor {
  const { normalised, inverseDeviation } = normalise(input, layer);
  accumulate(layer.gain, () => tf.sum(tf.mul(outputGradient, normalised), 0));
  accumulate(layer.bias, () => tf.sum(outputGradient, 0));

  // The output does not change as a row is stretched (or, for a layer norm, shifted), so those parts are taken out.
  const gradient = tf.mul(outputGradient, unwrap(layer.gain.value));
  const stretch = tf.mul(normalised, rowMeans(tf.mul(gradient, normalised)));
  return tf.mul(tf.sub(centre(gradient, layer), stretch), inverseDeviation);
}

function normalise(input: tf.Tensor, layer: Norm): { normalised: tf.Tensor; inverseDeviation: tf.Tensor } {
  const centred = centre(input, layer);
  const inverseDeviation = tf.rsqrt(tf.add(rowMeans(tf.square(centred)), layer.epsilon));
  return { normalised: tf.mul(centred, inverseDeviation), inverseDeviation };
}

function centre(matrix: tf.Tensor, layer: Norm): tf.Tensor {
  return layer.kind === "layer" ? tf.sub(matrix, rowMeans(matrix)) : matrix;
}

/** [rows, 1] */
function rowMeans(matrix: tf.Tensor): tf.Tensor {
  return tf.mean(matrix, 1, true);
}
