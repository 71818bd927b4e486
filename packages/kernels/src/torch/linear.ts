import type { Ops, Weight } from "../ops.js";
import type { Tensor } from "../tensor.js";
import { type Handle, type ScalarType, TYPES } from "./addon.js";
import type { Device } from "./device.js";

/** Adds leftᵀ · right to a weight's gradient. Both are in `type`. */
export function addProduct(device: Device, gradient: Tensor, left: Handle, right: Handle, type: ScalarType): void {
  const { aten } = device;
  if (type === TYPES.fp32) aten.addmm_(device.writable(gradient), aten.t(left), right);
  else device.run(() => aten.add_(device.writable(gradient), aten.matmul(aten.t(left), right)));
}

/** input · weightᵀ + bias, in `type`, which the first two have already. */
export function product(
  device: Device,
  input: Handle,
  weight: Handle,
  bias: Weight | undefined,
  type: ScalarType,
): Handle {
  return device.aten.linear(input, weight, bias && device.cachedAs(bias.value, type));
}

/** The residual stream is always in fp32. `output` is in `type`, and may be overwritten. */
export function withResidual(device: Device, output: Handle, residual: Tensor | undefined, type: ScalarType): Handle {
  if (!residual) return output;
  return type === TYPES.fp32
    ? device.aten.add_(output, device.stored(residual))
    : device.aten.add(device.as(residual), output);
}

/** Products take their operands in `type`, and give their results in it. */
export function linearOps(device: Device, type: ScalarType): Pick<Ops, "linear" | "linearBackward"> {
  const { aten } = device;
  return {
    linear: (input, { weight, bias }, residual) =>
      device.make(() => {
        const output = product(device, device.cachedAs(input, type), device.cachedAs(weight.value, type), bias, type);
        return withResidual(device, output, residual, type);
      }),
    linearBackward: (outputGradient, input, { weight, bias }) =>
      device.make(() => {
        const gradient = device.as(outputGradient, type);
        if (weight.gradient) addProduct(device, weight.gradient, gradient, device.cachedAs(input, type), type);
        if (bias?.gradient)
          aten.add_(device.writable(bias.gradient), aten.sum(device.stored(outputGradient), [0], false, TYPES.fp32));
        return aten.matmul(gradient, device.cachedAs(weight.value, type));
      }),
  };
}
