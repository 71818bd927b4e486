import { CACHE_BLOCK_TOKENS, type OldDecodingOps as DecodingOps, type Heads } from "@offramp/kernels";

/** Keys and values in numbered blocks, the same in every attention sublayer. A block takes memory once it is written. */
export class KvCache {
  readonly #ops: DecodingOps;
  readonly #arrays: Map<{ readonly heads: Heads }, Float32Array> = new Map();

  constructor(
    ops: DecodingOps,
    readonly blocks: number,
  ) {
    this.#ops = ops;
  }

  arrayOf(layer: { readonly heads: Heads }): Float32Array {
    let array = this.#arrays.get(layer);
    if (!array) {
      array = this.#ops.allocate(this.blocks * this.#ops.cacheBlockFloats(layer.heads));
      this.#arrays.set(layer, array);
    }
    return array;
  }

  /** Copies a token's keys and values from one slot to another of the sequence that has these blocks. */
  copy(blocks: readonly number[], from: number, to: number): void {
    const placeOf = (slot: number): number =>
      (blocks[Math.floor(slot / CACHE_BLOCK_TOKENS)] as number) * CACHE_BLOCK_TOKENS + (slot % CACHE_BLOCK_TOKENS);
    for (const [{ heads }, array] of this.#arrays) this.#ops.copyCached(heads, array, placeOf(from), placeOf(to));
  }
}
