import { ACTIVATIONS } from "../native/addon.js";
import { alignedFloats } from "../native/buffer-pool.js";
import { type EngineOptions, type OpenEngine, openEngine } from "../native/engine.js";
import type { Heads } from "../ops.js";
import {
  type Attend,
  CACHE_BLOCK_TOKENS,
  type DecodingOps,
  type MatrixSpec,
  type PackedMatrix,
  type Segment,
  WEIGHT_TYPES,
  type WeightType,
} from "./ops.js";

const ARENA_FLOATS = 2 ** 26;

interface Place {
  readonly words: Float32Array;
  /** The length of what lies right after it, or 0. */
  following: number;
}

/** Lays matrices end to end, so that small ones share huge pages and threads can read ahead into the next. */
function createArena({ addon }: OpenEngine): (length: number) => Place {
  let rest: Float32Array = new Float32Array(0);
  let last: Place | undefined;
  return (length) => {
    if (length > rest.length) rest = alignedFloats(addon, Math.max(length, ARENA_FLOATS));
    else if (last) last.following = length;
    last = { words: rest.subarray(0, length), following: 0 };
    rest = rest.subarray(length);
    return last;
  };
}

// Arguments are spelt out below, because spreading them would cost more than the calls do.
function packedMatrix({ addon, engine }: OpenEngine, spec: MatrixSpec, take: (length: number) => Place): PackedMatrix {
  const { outputs, inputs, gated = false } = spec;
  const type = WEIGHT_TYPES.indexOf(spec.type);
  const scales = spec.type.startsWith("int") ? spec.inputScales : undefined;
  const place = take(addon.packedWords(engine, type, outputs, inputs, gated));
  const { words } = place;
  return {
    bytes: words.byteLength,
    setRows: (firstRow, values) =>
      addon.packRows(engine, type, outputs, inputs, gated, words, scales, firstRow, values.length / inputs, values),
    lookUp: (ids, output, accumulate = false) =>
      addon.lookUp(engine, type, outputs, inputs, gated, words, scales, ids.length, ids, accumulate, output),
    project: (input, output, { norm, bias, activation, accumulate = false }) => {
      const kind = activation ? ACTIVATIONS.indexOf(activation) : ACTIVATIONS.length;
      // biome-ignore format: a line for each group of arguments
      addon.project(
        engine, type, outputs, inputs, gated, words, scales,
        norm?.gain, norm?.bias, norm?.kind === "layer", norm?.epsilon ?? 0,
        bias, kind, accumulate, input.length / inputs, input, output, place.following,
      );
    },
  };
}

function encodePlan(segments: readonly Segment[]): Int32Array {
  const plan: number[] = [];
  for (const { rows, start, positions, blocks } of segments) {
    plan.push(rows, start);
    for (let row = 0; row < rows; row++) plan.push(positions?.[row] ?? start + row);
    for (let block = 0; block * CACHE_BLOCK_TOKENS < start + rows; block++) plan.push(blocks[block] ?? -1);
  }
  return Int32Array.from(plan);
}

const cachedHeadSize = (headSize: number): number => Math.ceil(headSize / 16) * 16;

/** `numbers` is a cache, laid out as native/decoding/table.h says. */
function copyCached({ kvHeads, headSize }: Heads, numbers: Uint16Array | Uint32Array, from: number, to: number): void {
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

export async function openNativeDecoding(weightType: WeightType, options: EngineOptions): Promise<DecodingOps> {
  const opened = await openEngine(options);
  const { addon, engine, device } = opened;
  const take = createArena(opened);
  // With several sequences, reading the cache costs as much as reading rounded weights.
  const halfCache = weightType !== "fp32";
  const cacheBlockFloats = ({ kvHeads, headSize }: Heads): number =>
    (halfCache ? 1 : 2) * kvHeads * CACHE_BLOCK_TOKENS * cachedHeadSize(headSize);
  return {
    name: "native",
    device,
    weightType,
    allocate: (length) => alignedFloats(addon, length),
    matrix: (spec) => packedMatrix(opened, spec, take),
    cacheBlockFloats,
    copyCached: (heads, { buffer, byteOffset, length }, from, to) => {
      const numbers = halfCache
        ? new Uint16Array(buffer, byteOffset, 2 * length)
        : new Uint32Array(buffer, byteOffset, length);
      copyCached(heads, numbers, from, to);
    },
    attention(segments: readonly Segment[], angles: Float32Array | undefined): Attend {
      const plan = encodePlan(segments);
      return ({ heads, queryKeyNorm: norm }, cache, qkv, output) =>
        // biome-ignore format: a line for each group of arguments
        addon.attend(
          engine, heads.heads, heads.kvHeads, heads.headSize, halfCache, cache.length / cacheBlockFloats(heads), cache,
          norm?.query, norm?.key, norm?.epsilon ?? 0, plan.length, plan, angles, qkv, output,
        );
    },
    logSumExp: (logits, temperature, floor) => addon.logSumExp(engine, logits.length, logits, temperature, floor),
    draw: (logits, temperature, floor, key, position, ids) =>
      addon.draw(
        engine,
        logits.length,
        logits,
        temperature,
        floor,
        (key[0] + position) >>> 0,
        key[1],
        ids !== undefined,
        ids,
      ),
    dispose: () => {},
  };
}
