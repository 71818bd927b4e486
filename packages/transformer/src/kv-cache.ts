import { type Backend, CACHE_BLOCK_TOKENS, type LayerCache, type Segment } from "@offramp/kernels";
import type { Mixer } from "./pass.js";

/**
 * Something for each of a cache's two sets of blocks: that of the layers that see every token, and that of the layers
 * with a window, whose blocks a sequence gives back as it leaves them behind.
 */
export interface BlockSets<Value> {
  readonly full: Value;
  readonly windowed: Value;
}

export const blockSetOf = ({ window }: Mixer): keyof BlockSets<unknown> => (window === undefined ? "full" : "windowed");

/** Rows of one sequence that take consecutive slots of its cache. */
export interface CachedRows extends Omit<Segment, "blocks"> {
  /** The block of each CACHE_BLOCK_TOKENS slots. */
  readonly tables: BlockSets<readonly number[]>;
  /** The tokens of the whole sequence, which long rotary scaling depends on. Default: those up to the last row. */
  readonly sequenceLength?: number | undefined;
}

/** Keys and values in numbered blocks, the same in every layer of a set. A block takes memory once it is written. */
export class KvCache {
  readonly #layers: Map<Mixer, LayerCache> = new Map();

  /** Sets its address space aside now, so that no request can fail on it. It throws a RangeError if it cannot. */
  constructor(ops: Backend, mixers: readonly Mixer[], blocks: BlockSets<number>, half: boolean) {
    for (const mixer of mixers) this.#layers.set(mixer, ops.cache(mixer.heads, blocks[blockSetOf(mixer)], half));
  }

  of(mixer: Mixer): LayerCache {
    return this.#layers.get(mixer) as LayerCache;
  }

  /** Copies a token's keys and values from one slot to another of the sequence that has these tables. */
  copy(tables: CachedRows["tables"], from: number, to: number): void {
    for (const [mixer, layer] of this.#layers) {
      const table = tables[blockSetOf(mixer)];
      const placeOf = (slot: number): number =>
        (table[Math.floor(slot / CACHE_BLOCK_TOKENS)] as number) * CACHE_BLOCK_TOKENS + (slot % CACHE_BLOCK_TOKENS);
      layer.copy(placeOf(from), placeOf(to));
    }
  }

  dispose(): void {
    for (const layer of this.#layers.values()) layer.dispose();
  }
}
