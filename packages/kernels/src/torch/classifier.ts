import type { Ops } from "../ops.js";
import { matrixShape, oneHot } from "../tensor.js";
import { TYPES } from "./addon.js";
import type { Device } from "./device.js";

/** All in fp32. */
export function classifierOps(device: Device): Pick<Ops, "tanh" | "tanhBackward" | "softmaxGradient"> {
  const { aten } = device;
  return {
    tanh: (input) => device.make(() => aten.tanh(device.as(input))),
    tanhBackward: (gradient, output) => device.make(() => aten.tanhBackward(device.as(gradient), device.as(output))),
    softmaxGradient: (logits, targets, scale) =>
      device.make(() => {
        const wanted = device.floats(oneHot(targets, matrixShape(logits)[1]), logits.shape);
        return aten.mulNumber_(aten.add_(aten.softmax(device.stored(logits), 1, TYPES.fp32), wanted, -1), scale);
      }),
  };
}
