import {
  type AttentionPlan,
  CACHE_BLOCK_TOKENS,
  type DecodingOps,
  type LayerCache,
  type Segment,
  WEIGHT_TYPES,
} from "../decoding.js";
import { hostLogits } from "../host-logits.js";
import type { Heads, QueryKeyNorm } from "../ops.js";
import { rowByRow } from "../row-logits.js";
import { matrixShape, type Tensor } from "../tensor.js";
import { ACTIVATIONS, type Addon, type QueryKeyNormArgs } from "./addon.js";
import type { Arithmetic } from "./arithmetic.js";
import { alignedFloats } from "./buffer-pool.js";
import type { TensorOps } from "./storage.js";
import { rowOf, valuesOf } from "./tensor.js";

/** The widest that the addon takes, which is as good as none. */
const NO_WINDOW = 2 ** 31 - 1;
const ARENA_FLOATS = 2 ** 26;
/** Enough for a tiny model, which is then spared the full garbage collection that so large an array sets off. */
const FIRST_ARENA_FLOATS = 2 ** 17;
/** By this many rows, the output matrix takes longer to multiply than to read. */
const LOGIT_ROWS = 32;

interface Place {
  readonly words: Float32Array;
  /** The length of what lies right after it, or 0. */
  following: number;
}

/** Lays matrices end to end, so that small ones share huge pages and threads can read ahead into the next. */
function createArena(addon: Addon): (length: number) => Place {
  let rest: Float32Array = new Float32Array(0);
  let last: Place | undefined;
  return (length) => {
    const least = last || length > FIRST_ARENA_FLOATS ? ARENA_FLOATS : FIRST_ARENA_FLOATS;
    if (length > rest.length) rest = alignedFloats(addon, Math.max(length, least));
    else if (last) last.following = length;
    last = { words: rest.subarray(0, length), following: 0 };
    rest = rest.subarray(length);
    return last;
  };
}

function encodePlan(segments: readonly Segment[]): Int32Array {
  const plan: number[] = [];
  for (const { rows, start, positions, blocks } of segments) {
    plan.push(rows, start);
    for (let row = 0; row < rows; row++) plan.push(positions?.[row] ?? start + row);
    for (let block = 0; block * CACHE_BLOCK_TOKENS < start + rows; block++) plan.push(blocks[block] ?? -1);
  }
  return new Int32Array(plan);
}

const cachedHeadSize = (headSize: number): number => Math.ceil(headSize / 16) * 16;

const cacheBlockFloats = ({ kvHeads, headSize }: Heads, half: boolean): number =>
  (half ? 1 : 2) * kvHeads * CACHE_BLOCK_TOKENS * cachedHeadSize(headSize);

/** Laid out as native/decoding/table.h says. */
class NativeCache implements LayerCache {
  words: Float32Array;

  constructor(
    addon: Addon,
    private readonly heads: Heads,
    readonly blocks: number,
    readonly half: boolean,
  ) {
    this.words = alignedFloats(addon, blocks * cacheBlockFloats(heads, half));
  }

  copy(from: number, to: number): void {
    const { buffer, byteOffset, length } = this.words;
    const numbers = this.half
      ? new Uint16Array(buffer, byteOffset, 2 * length)
      : new Uint32Array(buffer, byteOffset, length);
    const { kvHeads, headSize } = this.heads;
    const size = cachedHeadSize(headSize);
    const part = size * CACHE_BLOCK_TOKENS;
    const [fromSlot, toSlot] = [from % CACHE_BLOCK_TOKENS, to % CACHE_BLOCK_TOKENS];
    for (let head = 0; head < kvHeads; head++) {
      const source = 2 * ((from - fromSlot) * size * kvHeads + head * part);
      const target = 2 * ((to - toSlot) * size * kvHeads + head * part);
      for (let at = 0; at < headSize * CACHE_BLOCK_TOKENS; at += CACHE_BLOCK_TOKENS)
        numbers[target + at + toSlot] = numbers[source + at + fromSlot] as number;
      const values = source + part + fromSlot * size;
      numbers.copyWithin(target + part + toSlot * size, values, values + size);
    }
  }

  dispose(): void {
    this.words = new Float32Array(0);
  }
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
export function decodingOps({ addon, engine }: Arithmetic, { build, empty }: TensorOps): DecodingOps {
  const placeFor = createArena(addon);
  const logitsOver = hostLogits({
    logSumExp: (logits, temperature, floor) => addon.logSumExp(engine, logits.length, logits, temperature, floor),
    draw: (logits, temperature, floor, key, position, ids) =>
      addon.draw(engine, logits.length, logits, temperature, floor, (key[0] + position) >>> 0, key[1], !!ids, ids),
  });

  const matrix: DecodingOps["matrix"] = (spec) => {
    const { outputs, inputs, gated = false } = spec;
    const type = WEIGHT_TYPES.indexOf(spec.type);
    const scales = spec.type.startsWith("int") ? spec.inputScales : undefined;
    const place = placeFor(addon.packedWords(engine, type, outputs, inputs, gated));
    const { words } = place;
    return {
      bytes: words.byteLength,
      setRows: (firstRow, values) =>
        addon.packRows(engine, type, outputs, inputs, gated, words, scales, firstRow, values.length / inputs, values),
      lookUp: (ids) =>
        build([ids.length, inputs], (output) =>
          addon.lookUp(engine, type, outputs, inputs, gated, words, scales, ids.length, ids, output),
        ),
      project: (input, { norm, bias, activation, residual }) => {
        const rows = matrixShape(input)[0];
        const kind = activation ? ACTIVATIONS.indexOf(activation) : ACTIVATIONS.length;
        const result = empty([rows, gated ? outputs / 2 : outputs]);
        try {
          const output = valuesOf(result);
          if (residual) {
            if (residual.size !== output.length) throw new TypeError(`residual must hold ${output.length} numbers`);
            output.set(valuesOf(residual));
          }
          // biome-ignore format: a line for each group of arguments
          addon.project(
            engine, type, outputs, inputs, gated, words, scales,
            norm && valuesOf(norm.gain.value), norm?.bias && valuesOf(norm.bias.value), norm?.kind === "layer", norm?.epsilon ?? 0,
            bias && valuesOf(bias.value), kind, residual !== undefined, rows, valuesOf(input), output, place.following,
          );
        } catch (error) {
          result.dispose();
          throw error;
        }
        return result;
      },
      // The garbage collector frees a part of the arena once none of its matrices is in use.
      dispose: () => {},
    };
  };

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
          engine, heads.heads, heads.kvHeads, heads.headSize, cache.half, cache.blocks, cache.words,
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
    weightTypes: ["int8", "int4", "bf16", "fp32"],
    exactRows: true,
    matrix,
    planAttention,
    cacheBlockBytes: (heads, half) => cacheBlockFloats(heads, half) * Float32Array.BYTES_PER_ELEMENT,
    cache: (heads, blocks, half) => new NativeCache(addon, heads, blocks, half),
    logits: rowByRow((row) => logitsOver(rowOf(row))),
    logitRows: LOGIT_ROWS,
  };
}
