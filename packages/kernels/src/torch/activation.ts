import type { Activation, Ops } from "../ops.js";
import { matrixShape } from "../tensor.js";
import type { Handle } from "./addon.js";
import type { Aten } from "./aten.js";
import type { Device } from "./device.js";

interface Curve {
  forward(aten: Aten, input: Handle): Handle;
  backward(aten: Aten, gradient: Handle, input: Handle): Handle;
}

const gelu = (approximation: string): Curve => ({
  forward: (aten, input) => aten.gelu(input, approximation),
  backward: (aten, gradient, input) => aten.geluBackward(gradient, input, approximation),
});

const CURVES: Readonly<Record<Activation["kind"], Curve>> = {
  gelu: gelu("none"),
  "gelu-tanh": gelu("tanh"),
  relu: {
    forward: (aten, input) => aten.relu(input),
    backward: (aten, gradient, input) => aten.thresholdBackward(gradient, input, 0),
  },
  silu: {
    forward: (aten, input) => aten.silu(input),
    backward: (aten, gradient, input) => aten.siluBackward(gradient, input),
  },
};

const halves = (aten: Aten, input: Handle, width: number): [gate: Handle, up: Handle] =>
  aten.split(input, [width / 2, width / 2], 1) as [Handle, Handle];

/** In the type of `input`, which is [rows, width]. */
export function activate(aten: Aten, input: Handle, width: number, { kind, gated }: Activation): Handle {
  if (!gated) return CURVES[kind].forward(aten, input);
  const [gate, up] = halves(aten, input, width);
  return aten.mul_(CURVES[kind].forward(aten, gate), up);
}

export function activationOps(device: Device): Pick<Ops, "activation" | "activationBackward"> {
  const { aten } = device;
  return {
    activation: (input, settings) =>
      device.make(() => activate(aten, device.stored(input), matrixShape(input)[1], settings)),
    activationBackward: (outputGradient, input, { kind, gated }) =>
      device.make(() => {
        const { forward, backward } = CURVES[kind];
        const { handle, stored, shape } = device.own(input);
        const gradient = device.as(outputGradient, stored);
        if (!gated) return backward(aten, gradient, handle);
        const result = aten.empty(shape, stored);
        const [gate, up] = halves(aten, handle, shape[1] as number);
        const [ofGate, ofUp] = halves(aten, result, shape[1] as number);
        device.run(() => aten.mulInto(backward(aten, gradient, gate), up, ofGate));
        device.run(() => aten.mulInto(forward(aten, gate), gradient, ofUp));
        return result;
      }),
  };
}
