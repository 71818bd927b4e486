import { type AttentionPlan, CACHE_BLOCK_TOKENS, CACHE_TYPES, type DecodingOps, type Segment } from "../decoding.js";
import { hostLogits } from "../host-logits.js";
import type { Heads, QueryKeyNorm } from "../ops.js";
import { rowByRow } from "../row-logits.js";
import { matrixShape, type Tensor } from "../tensor.js";
import type { QueryKeyNormArgs } from "./addon.js";
import type { Arithmetic } from "./arithmetic.js";
import { cacheBlockFloats, NativeCache, nativeCaches } from "./kv-cache.js";
import { matrixOps } from "./matrix.js";
import { nativePasses } from "./sampling.js";
import type { TensorOps } from "./storage.js";
import { rowOf, valuesOf } from "./tensor.js";

/** The widest that the addon takes, which is as good as none. */
const NO_WINDOW = 2 ** 31 - 1;
/** By this many rows, the output matrix takes longer to multiply than to read. */
const LOGIT_ROWS = 32;

function encodePlan(segments: readonly Segment[]): Int32Array {
  const plan: number[] = [];
  for (const { rows, start, positions, blocks } of segments) {
    plan.push(rows, start);
    for (let row = 0; row < rows; row++) plan.push(positions?.[row] ?? start + row);
    for (let block = 0; block * CACHE_BLOCK_TOKENS < start + rows; block++) plan.push(blocks[block] ?? -1);
  }
  return new Int32Array(plan);
}

const isAcrossHeads = ({ query }: QueryKeyNorm, { headSize }: Heads): boolean => query.value.size !== headSize;

export function queryKeyNormArgs(qkv: Tensor, layer: QueryKeyNorm, shape: Heads): QueryKeyNormArgs {
  const sizes = [matrixShape(qkv)[0], shape.heads, shape.kvHeads, shape.headSize] as const;
  const gains = [valuesOf(layer.query.value), valuesOf(layer.key.value)] as const;
  return [...sizes, layer.epsilon, valuesOf(qkv), isAcrossHeads(layer, shape), ...gains];
}

/**
 * A token takes some 150 calls, each after the weights have emptied the processor's caches. So their arguments are spelt
 * out, and they make no closures: either would cost more than the calls do.
 */
export function decodingOps(arithmetic: Arithmetic, tensors: TensorOps): DecodingOps {
  const { addon, engine } = arithmetic;
  const { empty } = tensors;
  const logitsOver = hostLogits(nativePasses(arithmetic));

  const planAttention: DecodingOps["planAttention"] = (segments) => {
    const plan = encodePlan(segments);
    const attend: AttentionPlan["attend"] = (
      qkv,
      cache,
      { heads, scale, window = NO_WINDOW, queryKeyNorm },
      angles,
    ) => {
      if (!(cache instanceof NativeCache)) throw new TypeError("a cache of another backend was passed to an op");
      // The kernel has a task for each head, so it can norm them only one by one.
      const normsFirst = queryKeyNorm && isAcrossHeads(queryKeyNorm, heads);
      if (normsFirst) addon.queryKeyNorm(engine, ...queryKeyNormArgs(qkv, queryKeyNorm, heads), valuesOf(qkv));
      const norm = normsFirst ? undefined : queryKeyNorm;
      const attended = empty([matrixShape(qkv)[0], heads.heads * heads.headSize]);
      try {
        // biome-ignore format: a line for each group of arguments
        addon.attend(
          engine, heads.heads, heads.kvHeads, heads.headSize, CACHE_TYPES.indexOf(cache.type), cache.blocks, cache.words,
          norm && valuesOf(norm.query.value), norm && valuesOf(norm.key.value), norm?.epsilon ?? 0, scale, Math.min(window, NO_WINDOW),
          plan.length, plan, angles ? matrixShape(angles)[1] : 0, angles && valuesOf(angles), valuesOf(qkv), valuesOf(attended),
        );
      } catch (error) {
        attended.dispose();
        throw error;
      }
      qkv.dispose();
      return attended;
    };
    return { attend, dispose: () => {} };
  };

  return {
    ...matrixOps(arithmetic, tensors),
    exactRows: true,
    planAttention,
    cacheBlockBytes: (heads, type) => cacheBlockFloats(heads, type) * Float32Array.BYTES_PER_ELEMENT,
    cache: (heads, blocks, type) => nativeCaches(addon, [{ heads, blocks }], type)[0] as NativeCache,
    caches: (layers, type) => {
      try {
        return nativeCaches(addon, layers, type);
      } catch (error) {
        if (error instanceof RangeError) return undefined;
        throw error;
      }
    },
    logits: rowByRow((row) => logitsOver(rowOf(row))),
    logitRows: LOGIT_ROWS,
  };
}
