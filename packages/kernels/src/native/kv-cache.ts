// One layer's keys and values, laid out as native/decoding/table.h and byte_head.h say.
import { CACHE_BLOCK_TOKENS, type CacheSize, type CacheType, type LayerCache } from "../decoding.js";
import type { Heads } from "../ops.js";
import type { Addon } from "./addon.js";
import { alignedArrays } from "./buffer-pool.js";

/** The numbers that a head's key takes, and its value, with their padding. */
function cachedHeadSize(headSize: number, type: CacheType): number {
  const granule = type === "int8" ? 32 : 16;
  return Math.ceil(headSize / granule) * granule;
}

export function cacheBlockFloats({ kvHeads, headSize }: Heads, type: CacheType): number {
  const size = cachedHeadSize(headSize, type);
  return kvHeads * CACHE_BLOCK_TOKENS * { fp32: 2 * size, fp16: size, int8: 1 + size / 2 }[type];
}

/** Where a slot's first byte lies among a head's 8-bit values. Each four slots are interleaved, in the order 0, 2, 1, 3. */
const firstValueByte = (slot: number, size: number): number => (slot & ~3) * size + 2 * (slot & 1) + ((slot >> 1) & 1);

export class NativeCache implements LayerCache {
  constructor(
    public words: Float32Array,
    private readonly heads: Heads,
    readonly blocks: number,
    readonly type: CacheType,
  ) {}

  /** The block that holds a place, as whole numbers, which keep their bits. */
  #blockOf(place: number): Uint32Array {
    const length = cacheBlockFloats(this.heads, this.type);
    const first = Math.floor(place / CACHE_BLOCK_TOKENS) * length;
    return new Uint32Array(this.words.buffer, this.words.byteOffset + 4 * first, length);
  }

  copy(from: number, to: number): void {
    const [source, target] = [this.#blockOf(from), this.#blockOf(to)];
    const copy = this.type === "int8" ? this.#copyBytes : this.#copyFloats;
    copy.call(this, source, from % CACHE_BLOCK_TOKENS, target, to % CACHE_BLOCK_TOKENS);
  }

  #copyFloats(sourceWords: Uint32Array, from: number, targetWords: Uint32Array, to: number): void {
    const numbersOf = (words: Uint32Array): Uint16Array | Uint32Array =>
      this.type === "fp16" ? new Uint16Array(words.buffer, words.byteOffset, 2 * words.length) : words;
    const [source, target] = [numbersOf(sourceWords), numbersOf(targetWords)];
    const size = cachedHeadSize(this.heads.headSize, this.type);
    const part = size * CACHE_BLOCK_TOKENS;
    for (let keys = 0, values = part; keys < source.length; keys += 2 * part, values += 2 * part) {
      for (let at = 0; at < size; at++) {
        target[keys + at * CACHE_BLOCK_TOKENS + to] = source[keys + at * CACHE_BLOCK_TOKENS + from] as number;
        target[values + to * size + at] = source[values + from * size + at] as number;
      }
    }
  }

  #copyBytes(source: Uint32Array, from: number, target: Uint32Array, to: number): void {
    const bytesOf = (words: Uint32Array): Uint8Array =>
      new Uint8Array(words.buffer, words.byteOffset, 4 * words.length);
    const [sourceBytes, targetBytes] = [bytesOf(source), bytesOf(target)];
    const size = cachedHeadSize(this.heads.headSize, this.type);
    const [fromByte, toByte] = [firstValueByte(from, size), firstValueByte(to, size)];
    for (let head = 0; head < source.length; head += source.length / this.heads.kvHeads) {
      // The scales and the keys are rows with a word for each slot.
      const values = head + (1 + size / 4) * CACHE_BLOCK_TOKENS;
      for (let row = head; row < values; row += CACHE_BLOCK_TOKENS) target[row + to] = source[row + from] as number;
      for (let at = 4 * values; at < 4 * (values + size); at += 4)
        targetBytes[at + toByte] = sourceBytes[at + fromByte] as number;
    }
  }

  dispose(): void {
    this.words = new Float32Array(0);
  }
}

export function nativeCaches(addon: Addon, layers: readonly CacheSize[], type: CacheType): NativeCache[] {
  const arrays = alignedArrays(
    addon,
    layers.map(({ heads, blocks }) => blocks * cacheBlockFloats(heads, type)),
  );
  return layers.map(({ heads, blocks }, at) => new NativeCache(arrays[at] as Float32Array, heads, blocks, type));
}
