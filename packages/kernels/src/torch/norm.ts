import type { Heads, Norm, Ops, QueryKeyNorm } from "../ops.js";
import type { Tensor } from "../tensor.js";
import { type Handle, TYPES } from "./addon.js";
import type { Device, Memo } from "./device.js";

/** Each [rows, 1]. */
type Statistics = readonly [mean: Handle, inverseDeviation: Handle];

/** `input` is in fp32, as the result is. A layer norm leaves its statistics in any `memo`. */
export function norm(device: Device, input: Handle, layer: Norm, memo?: Memo): Handle {
  const { aten } = device;
  const { kind, epsilon, gain, bias } = layer;
  const [shape, gains, shift] = [[gain.value.size], device.as(gain.value), bias && device.as(bias.value)];
  if (kind === "rms") {
    const output = aten.rmsNorm(input, shape, gains, epsilon);
    return shift === undefined ? output : aten.add_(output, shift);
  }
  const [output, ...statistics] = aten.layerNorm(input, shape, gains, shift, epsilon);
  memo?.get(`norm ${epsilon}`, () => statistics);
  return output;
}

function statisticsOf(device: Device, input: Handle, { kind, epsilon, gain }: Norm, memo?: Memo): Statistics {
  const { aten } = device;
  const width = gain.value.size;
  if (kind === "layer") {
    const known = memo?.find(`norm ${epsilon}`);
    return (known ?? aten.layerNorm(input, [width], device.as(gain.value), undefined, epsilon).slice(1)) as Statistics;
  }
  const meanSquare = aten.mulNumber_(aten.square(aten.vectorNorm(input, 2, [1], true)), 1 / width);
  return [
    aten.zeros(device.session.shapeOf(meanSquare), TYPES.fp32),
    aten.rsqrt_(aten.addNumber_(meanSquare, epsilon)),
  ];
}

/** Both handles are [rows, width] in fp32. */
function normBackward(device: Device, gradient: Handle, input: Handle, layer: Norm, memo?: Memo): Handle {
  const { aten } = device;
  const { kind, gain, bias } = layer;
  const [width, gains] = [gain.value.size, device.as(gain.value)];
  const [mean, inverseDeviation] = statisticsOf(device, input, layer, memo);
  const wanted = [true, gain.gradient !== undefined, bias?.gradient !== undefined];
  const shift = bias && device.as(bias.value);
  const [ofInput, ...ofWeights] = aten.layerNormBackward(
    gradient,
    input,
    [width],
    mean,
    inverseDeviation,
    gains,
    shift,
    wanted,
  );
  for (const [at, weight] of [gain, bias].entries())
    if (weight?.gradient) aten.add_(device.writable(weight.gradient), ofWeights[at] as Handle);
  if (kind === "layer") return ofInput;
  // Only CUDA has a backward kernel for an RMS norm. A layer norm's, with a mean of 0, differs by the gradient's mean.
  const rowSums = aten.matmul(gradient, aten.view(gains, [width, 1]));
  return aten.add_(ofInput, aten.mul_(rowSums, inverseDeviation), 1 / width);
}

/** Replaces the queries and the keys of packed rows with `change` of them, which gets rows as long as their gains. */
function changeHeads(
  device: Device,
  packed: readonly Tensor[],
  { query, key, epsilon }: QueryKeyNorm,
  { heads, kvHeads, headSize }: Heads,
  change: (layer: Norm, ...parts: Handle[]) => Handle,
): Handle {
  const { aten } = device;
  const widths = [heads * headSize, kvHeads * headSize, kvHeads * headSize];
  const thirds = packed.map((tensor) => aten.split(device.as(tensor), widths, 1));
  const changed = [query, key].map((gain, at) => {
    const parts = thirds.map((third) => aten.reshape(third[at] as Handle, [-1, gain.value.size]));
    return aten.reshape(change({ kind: "rms", epsilon, gain }, ...parts), [-1, widths[at] as number]);
  });
  return aten.cat([...changed, thirds[0]?.[2] as Handle], 1);
}

export function queryKeyNorm(device: Device, qkv: Tensor, layer: QueryKeyNorm, heads: Heads): Handle {
  return changeHeads(device, [qkv], layer, heads, (each, input) => norm(device, input, each));
}

export function normOps(device: Device): Pick<Ops, "norm" | "normBackward" | "queryKeyNorm" | "queryKeyNormBackward"> {
  return {
    norm: (input, layer) => device.make(() => norm(device, device.as(input), layer, device.own(input).memo)),
    normBackward: (outputGradient, input, layer, sum) =>
      device.make(() => {
        const { memo } = device.own(input);
        const gradient = normBackward(device, device.as(outputGradient), device.as(input), layer, memo);
        return sum ? device.aten.add_(gradient, device.stored(sum)) : gradient;
      }, sum),
    queryKeyNorm: (qkv, layer, heads) => device.make(() => queryKeyNorm(device, qkv, layer, heads)),
    queryKeyNormBackward: (outputGradient, qkv, layer, heads) =>
      device.make(
        () =>
          changeHeads(device, [outputGradient, qkv], layer, heads, (each, gradient, input) =>
            normBackward(device, gradient, input, each),
          ),
        outputGradient,
      ),
  };
}
