import type { Activation } from "../ops.js";
import { tf } from "./library.js";

/** Every activation is x times a factor between 0 and 1. */
interface Factor {
  value(x: tf.Tensor): tf.Tensor;
  /** The factor's derivative at `x`, where its value is `value`. */
  slope(x: tf.Tensor, value: tf.Tensor): tf.Tensor;
}

// GELU's tanh form, by (1 + tanh u) / 2 = sigmoid(2u) with 2u = x (LINEAR + CUBIC x²).
const LINEAR = 2 * Math.sqrt(2 / Math.PI);
const CUBIC = 0.044715 * LINEAR;

const FACTORS: Record<Activation["kind"], Factor> = {
  gelu: {
    value: (x) => tf.add(tf.mul(tf.erf(tf.mul(x, Math.SQRT1_2)), 0.5), 0.5),
    slope: (x) => tf.mul(tf.exp(tf.mul(tf.square(x), -0.5)), 1 / Math.sqrt(2 * Math.PI)),
  },
  "gelu-tanh": {
    value: (x) => tf.sigmoid(tf.mul(x, tf.add(tf.mul(tf.square(x), CUBIC), LINEAR))),
    slope: (x, value) => tf.mul(sigmoidSlope(value), tf.add(tf.mul(tf.square(x), 3 * CUBIC), LINEAR)),
  },
  relu: {
    value: (x) => tf.cast(tf.greater(x, 0), "float32"),
    slope: () => tf.scalar(0),
  },
  silu: {
    value: (x) => tf.sigmoid(x),
    slope: (_, value) => sigmoidSlope(value),
  },
};

export function activation(input: tf.Tensor, { kind, gated }: Activation): tf.Tensor {
  const { gate, up } = halves(input, gated);
  const activated = tf.mul(gate, FACTORS[kind].value(gate));
  return up ? tf.mul(activated, up) : activated;
}

export function activationBackward(
  outputGradient: tf.Tensor,
  input: tf.Tensor,
  { kind, gated }: Activation,
): tf.Tensor {
  const { gate, up } = halves(input, gated);
  const factor = FACTORS[kind].value(gate);
  const gateGradient = tf.mul(outputGradient, tf.add(factor, tf.mul(gate, FACTORS[kind].slope(gate, factor))));
  return up ? tf.concat([tf.mul(gateGradient, up), tf.mul(outputGradient, tf.mul(gate, factor))], 1) : gateGradient;
}

function halves(input: tf.Tensor, gated: boolean): { gate: tf.Tensor; up?: tf.Tensor } {
  if (!gated) return { gate: input };
  const [gate, up] = tf.split(input, 2, 1) as [tf.Tensor, tf.Tensor];
  return { gate, up };
}

function sigmoidSlope(sigmoid: tf.Tensor): tf.Tensor {
  return tf.mul(sigmoid, tf.sub(1, sigmoid));
}
