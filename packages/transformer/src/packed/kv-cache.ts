import type { DecodingOps, Heads } from "@offramp/kernels";

/** Keys and values in numbered blocks, the same in every attention sublayer. A block takes memory once it is written. */
export class KvCache {
  readonly #ops: DecodingOps;
  readonly #arrays: Map<object, Float32Array> = new Map();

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
}
