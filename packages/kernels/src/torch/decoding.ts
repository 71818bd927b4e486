import { InputError } from "@offramp/base";
import {
  CACHE_BLOCK_TOKENS,
  type DecodingOps,
  type MatrixSpec,
  type PackedMatrix,
  type WeightType,
} from "../decoding.js";
import { hostLogits, plainPasses } from "../host-logits.js";
import { checkRow } from "../tensor.js";
import { activate } from "./activation.js";
import { TYPES } from "./addon.js";
import { TorchAttentionPlan, TorchCache } from "./cached-attention.js";
import type { Device } from "./device.js";
import { product, withResidual } from "./linear.js";
import { norm } from "./norm.js";
import { rowsOf } from "./storage.js";

function packedMatrix(device: Device, { outputs, inputs, type: name, gated = false }: MatrixSpec): PackedMatrix {
  if (name !== "fp32" && name !== "bf16")
    throw new InputError(`${name} weights need the native backend. With torch, use \`weightType\` bf16 or fp32.`);
  const { aten, session } = device;
  const type = TYPES[name];
  const weights = device.make(() => aten.empty([outputs, inputs], type));
  return {
    bytes: weights.size * (name === "fp32" ? 4 : 2),
    setRows: (firstRow, values) =>
      device.run(() => session.write(aten.narrow(device.stored(weights), 0, firstRow, values.length / inputs), values)),
    lookUp: (ids) => device.make(() => aten.to(rowsOf(device, weights, ids), TYPES.fp32)),
    project: (input, { norm: layer, bias, activation: kind, residual }) =>
      device.make(() => {
        const rows = layer ? aten.to(norm(device, device.as(input), layer), type) : device.as(input, type);
        const output = product(device, rows, device.stored(weights), bias, type);
        return withResidual(device, kind ? activate(aten, output, outputs, { kind, gated }) : output, residual, type);
      }),
    dispose: () => weights.dispose(),
  };
}

/** `weightTypes` are fp32 and bf16, with the default first. */
export function decodingOps(device: Device, weightTypes: readonly WeightType[]): DecodingOps {
  const logitsOver = hostLogits(plainPasses);
  return {
    weightTypes,
    exactRows: false,
    matrix: (spec) => packedMatrix(device, spec),
    cacheBlockBytes: ({ kvHeads, headSize }, half) => CACHE_BLOCK_TOKENS * 2 * kvHeads * headSize * (half ? 2 : 4),
    cache: (heads, blocks, half) => new TorchCache(device, heads, blocks, half ? TYPES.bf16 : TYPES.fp32),
    planAttention: (segments) => new TorchAttentionPlan(device, segments),
    logits: (source) => {
      checkRow(source);
      return logitsOver(
        device.run(() => device.read(device.aten.narrow(device.stored(source.tensor), 0, source.row, 1))),
      );
    },
  };
}
