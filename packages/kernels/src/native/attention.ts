import {
  type AttentionPlan,
  CACHE_BLOCK_TOKENS,
  CACHE_TYPES,
  type CachedAttention,
  type LayerCache,
  type Segment,
} from "../decoding.js";
import type { Heads, QueryKeyNorm } from "../ops.js";
import { matrixShape, type Tensor } from "../tensor.js";
import type { AttentionLayerArgs, QueryKeyNormArgs } from "./addon.js";
import type { Arithmetic } from "./arithmetic.js";
import { NativeCache } from "./kv-cache.js";
import type { TensorOps } from "./storage.js";
import { optional, valuesOf } from "./tensor.js";

/** The widest that the addon takes, which is as good as none. */
const NO_WINDOW = 2 ** 31 - 1;

function encodePlan(segments: readonly Segment[]): Int32Array {
  const plan: number[] = [];
  for (const { rows, start, positions, blocks } of segments) {
    plan.push(rows, start);
    for (let row = 0; row < rows; row++) plan.push(positions?.[row] ?? start + row);
    for (let block = 0; block * CACHE_BLOCK_TOKENS < start + rows; block++) plan.push(blocks[block] ?? -1);
  }
  return new Int32Array(plan);
}

/** Whether it norms all its heads as one. The attention kernel has a task for each head, so it cannot. */
export const isAcrossHeads = ({ heads, queryKeyNorm }: CachedAttention): boolean =>
  queryKeyNorm !== undefined && queryKeyNorm.query.value.size !== heads.headSize;

export function queryKeyNormArgs(qkv: Tensor, layer: QueryKeyNorm, shape: Heads): QueryKeyNormArgs {
  const sizes = [matrixShape(qkv)[0], shape.heads, shape.kvHeads, shape.headSize] as const;
  const gains = [valuesOf(layer.query.value), valuesOf(layer.key.value)] as const;
  return [...sizes, layer.epsilon, valuesOf(qkv), isAcrossHeads({ heads: shape, queryKeyNorm: layer }), ...gains];
}

export function attentionLayerArgs(cache: LayerCache, layer: CachedAttention): AttentionLayerArgs {
  if (!(cache instanceof NativeCache)) throw new TypeError("a cache of another backend was passed to an op");
  const { heads, scale, window = NO_WINDOW } = layer;
  const norm = isAcrossHeads(layer) ? undefined : layer.queryKeyNorm;
  // biome-ignore format: a line for each group of arguments
  return [
    heads.heads, heads.kvHeads, heads.headSize, CACHE_TYPES.indexOf(cache.type), cache.blocks, cache.words,
    optional(norm?.query.value), optional(norm?.key.value), norm?.epsilon ?? 0, scale, Math.min(window, NO_WINDOW),
  ];
}

export class NativePlan implements AttentionPlan {
  /** As native/decoding/binding.cc reads it. */
  readonly plan: Int32Array;

  constructor(
    private readonly arithmetic: Arithmetic,
    private readonly tensors: TensorOps,
    segments: readonly Segment[],
  ) {
    this.plan = encodePlan(segments);
  }

  attend(qkv: Tensor, cache: LayerCache, layer: CachedAttention, angles: Tensor | undefined): Tensor {
    const { addon, engine } = this.arithmetic;
    const { plan } = this;
    const { heads, queryKeyNorm } = layer;
    const a = attentionLayerArgs(cache, layer);
    if (queryKeyNorm && isAcrossHeads(layer))
      addon.queryKeyNorm(engine, ...queryKeyNormArgs(qkv, queryKeyNorm, heads), valuesOf(qkv));
    const attended = this.tensors.empty([matrixShape(qkv)[0], heads.heads * heads.headSize]);
    try {
      // biome-ignore format: a spread would cost more than the call does
      addon.attend(
        engine, a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10],
        plan.length, plan, angles ? matrixShape(angles)[1] : 0, optional(angles), valuesOf(qkv), valuesOf(attended),
      );
    } catch (error) {
      attended.dispose();
      throw error;
    }
    qkv.dispose();
    return attended;
  }

  dispose(): void {}
}
