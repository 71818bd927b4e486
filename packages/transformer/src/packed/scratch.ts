import type { OldDecodingOps as DecodingOps } from "@offramp/kernels";

/** An array that is used again and again, and grows to the most that was asked of it. */
export class Scratch {
  readonly #ops: DecodingOps;
  #whole: Float32Array = new Float32Array(0);
  #view: Float32Array = this.#whole;

  constructor(ops: DecodingOps) {
    this.#ops = ops;
  }

  /** With any contents, and good until the next call. */
  take(length: number): Float32Array {
    if (length > this.#whole.length) this.#whole = this.#ops.allocate(Math.max(length, 2 * this.#whole.length));
    if (length !== this.#view.length) this.#view = this.#whole.subarray(0, length);
    return this.#view;
  }
}
