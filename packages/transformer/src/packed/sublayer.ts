import type { OldCachedAttention as CachedAttention } from "@offramp/kernels";
import type { Sublayer } from "../sublayer.js";
import type { Packer } from "./packer.js";
import type { DecodingPass } from "./pass.js";

export interface PackedSublayer {
  /** Of weights, read in each pass. */
  readonly bytes: number;
  /** Adds its branch to `state`, [rows, hidden]. */
  apply(pass: DecodingPass, state: Float32Array): void;
}

async function packSublayer(packer: Packer, sublayer: Sublayer): Promise<PackedSublayer> {
  const { mixing, expand, contract } = sublayer;
  const activation = mixing.kind === "mlp" ? mixing.activation : undefined;
  const up = await packer.matrix(expand.weight, { gated: activation?.gated ?? false });
  const down = await packer.matrix(contract.weight);
  const aroundUp = {
    norm: await packer.norm(sublayer.norm),
    bias: expand.bias && (await packer.vector(expand.bias)),
    activation: activation?.kind,
  };
  const aroundDown = { bias: contract.bias && (await packer.vector(contract.bias)), accumulate: true };
  const [expandedWidth, mixedWidth] = [expand.weight.shape[0] as number, contract.weight.shape[1] as number];
  const bytes = up.bytes + down.bytes;
  if (mixing.kind === "mlp") {
    return {
      bytes,
      apply: ({ positions, scratch }, state) => {
        const activated = scratch.activated.take(positions.length * mixedWidth);
        up.project(state, activated, aroundUp);
        down.project(activated, state, aroundDown);
      },
    };
  }
  const { heads, queryKeyNorm: norm } = mixing;
  const attention: CachedAttention = {
    heads,
    queryKeyNorm: norm && { ...norm, query: await packer.vector(norm.query), key: await packer.vector(norm.key) },
  };
  return {
    bytes,
    apply: ({ positions, attend, cache, scratch }, state) => {
      const qkv = scratch.qkv.take(positions.length * expandedWidth);
      const attended = scratch.attended.take(positions.length * mixedWidth);
      up.project(state, qkv, aroundUp);
      attend(attention, cache.arrayOf(attention), qkv, attended);
      down.project(attended, state, aroundDown);
    },
  };
}

export async function packSublayers(packer: Packer, sublayers: readonly Sublayer[]): Promise<PackedSublayer[]> {
  const packed: PackedSublayer[] = [];
  for (const sublayer of sublayers) packed.push(await packSublayer(packer, sublayer));
  return packed;
}
