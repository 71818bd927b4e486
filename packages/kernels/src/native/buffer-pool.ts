import type { Addon } from "./addon.js";

const CACHE_LINE_BYTES = 64;
const HUGE_PAGE_BYTES = 2 ** 21;
/** Batches of many lengths would each leave their own sizes behind, so the pool keeps at most this many times its peak use. */
const MOST_KEPT = 2;

/** Rounds up to one of eight sizes for each doubling, so that lengths that keep changing still find buffers to reuse. */
function sizeClass(length: number): number {
  const step = 2 ** Math.max(4, Math.ceil(Math.log2(Math.max(1, length))) - 4);
  return Math.ceil(length / step) * step;
}

/** A zeroed array that the garbage collector frees. Pages that are never touched take no memory. */
export function alignedFloats(addon: Addon, length: number): Float32Array {
  const bytes = length * Float32Array.BYTES_PER_ELEMENT;
  const alignment = bytes >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : CACHE_LINE_BYTES;
  const buffer = new ArrayBuffer(bytes + alignment);
  return new Float32Array(buffer, addon.prepareBuffer(buffer, alignment), length);
}

/** Aligned arrays that are used again and again, so that a training step allocates nothing. */
export class BufferPool {
  readonly #addon: Addon;
  readonly #free: Map<number, Float32Array[]> = new Map();
  readonly #wholes: WeakMap<ArrayBufferLike, Float32Array> = new WeakMap();
  /** These three count floats. */
  #owned: number = 0;
  #lent: number = 0;
  #mostLent: number = 0;

  constructor(addon: Addon) {
    this.#addon = addon;
  }

  /** An array with any contents: the one most recently given back, which is the likeliest to be in a cache. */
  take(length: number): Float32Array {
    const capacity = sizeClass(length);
    let whole = this.#free.get(capacity)?.pop();
    this.#lent += capacity;
    this.#mostLent = Math.max(this.#mostLent, this.#lent);
    if (!whole) {
      this.#owned += capacity;
      this.#dropUnused();
      whole = alignedFloats(this.#addon, capacity);
      this.#wholes.set(whole.buffer, whole);
    }
    return length === capacity ? whole : whole.subarray(0, length);
  }

  /** Takes back what `take` gave, and ignores any other array. */
  release(values: Float32Array): void {
    const whole = this.#wholes.get(values.buffer);
    if (!whole) return;
    const free = this.#free.get(whole.length) ?? [];
    free.push(whole);
    this.#lent -= whole.length;
    // The map stays in the order of last use.
    this.#free.delete(whole.length);
    this.#free.set(whole.length, free);
  }

  #dropUnused(): void {
    for (const [capacity, free] of this.#free) {
      if (this.#owned <= MOST_KEPT * this.#mostLent) return;
      this.#owned -= capacity * free.length;
      this.#free.delete(capacity);
    }
  }
}
