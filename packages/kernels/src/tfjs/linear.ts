import type { Linear } from "../ops.js";
import { tf } from "./library.js";
import { accumulate, type Primitives } from "./primitives.js";
import { unwrap } from "./tensor.js";

export function linear(primitives: Primitives, input: tf.Tensor, layer: Linear, residual?: tf.Tensor): tf.Tensor {
  const { operand, product } = primitives;
  const projected = product(operand(input), operand(unwrap(layer.weight.value)), { right: true });
  const biased = layer.bias ? tf.add(projected, unwrap(layer.bias.value)) : projected;
  return residual ? tf.add(biased, residual) : biased;
}

export function linearBackward(
  { operand, product }: Primitives,
  outputGradient: tf.Tensor,
  input: tf.Tensor,
  layer: Linear,
): tf.Tensor {
  const gradient = operand(outputGradient);
  accumulate(layer.weight, () => product(gradient, operand(input), { left: true }));
  accumulate(layer.bias, () => tf.sum(outputGradient, 0));
  return product(gradient, operand(unwrap(layer.weight.value)));
}
