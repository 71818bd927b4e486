import type { Backend, Branch, Chain, PackedMatrix } from "@offramp/kernels";
import { blockSetOf, type KvCache } from "./kv-cache.js";
import type { Mixer } from "./pass.js";
import type { Sublayer } from "./sublayer.js";

/** Packed sublayers that a decoding pass takes in one call. */
export interface SublayerChain {
  readonly chain: Chain;
  readonly firstDepth: number;
  /** Any of theirs: all have the same angles and the same set of blocks. */
  readonly mixer: Mixer;
}

function branchOf({ layers }: Sublayer, cache: KvCache): Branch {
  const { norm, expand, mixer, activation, contract } = layers;
  return {
    expand: { matrix: expand.weight.packed as PackedMatrix, norm, bias: expand.bias, activation },
    attention: mixer && { cache: cache.of(mixer), layer: mixer },
    contract: { matrix: contract.weight.packed as PackedMatrix, bias: contract.bias },
  };
}

/** Undefined unless the backend has chains, and the sublayers are all plain, whole on this rank, and attend alike. */
export function chainOf(
  ops: Backend,
  sublayers: readonly Sublayer[],
  firstDepth: number,
  cache: KvCache,
): SublayerChain | undefined {
  const [mixer, ...others] = sublayers.flatMap(({ layers }) => layers.mixer ?? []);
  if (!mixer || others.some((other) => other.angles !== mixer.angles || blockSetOf(other) !== blockSetOf(mixer)))
    return undefined;
  if (!sublayers.every(({ isPlain, layers }) => isPlain && !layers.contract.weight.splitBy)) return undefined;
  const chain = ops.chain?.(sublayers.map((sublayer) => branchOf(sublayer, cache)));
  return chain && { chain, firstDepth, mixer };
}
