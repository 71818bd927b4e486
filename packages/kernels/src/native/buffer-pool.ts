import type { Addon } from "./addon.js";

const CACHE_LINE_BYTES = 64;
const HUGE_PAGE_BYTES = 2 ** 21;
/** Batches of many lengths would each leave their own sizes behind, so the pool keeps at most this many times its peak use. */
const MOST_KEPT = 2;
/** So many floats it may keep in any case: the logits of passes with drafts take another size each time. */
const LEAST_KEPT = 2 ** 23;

/** An array serves any length down to this share of its own, so that batches of about one size share their arrays. */
const LEAST_FILL = 2 / 3;

/** Rounds up to one of eight sizes for each doubling, so that lengths that keep changing still find buffers to reuse. */
function sizeClass(length: number): number {
  const step = 1 << Math.max(4, 28 - Math.clz32(length - 1));
  return Math.ceil(length / step) * step;
}

/**
 * Zeroed arrays that the garbage collector frees. Pages that are never touched take no memory. They share a buffer,
 * because each large one sets off a full collection.
 */
export function alignedArrays(addon: Addon, lengths: readonly number[]): Float32Array[] {
  const sizes = lengths.map((length) => length * Float32Array.BYTES_PER_ELEMENT);
  const alignment = sizes.some((bytes) => bytes >= HUGE_PAGE_BYTES) ? HUGE_PAGE_BYTES : CACHE_LINE_BYTES;
  let end = 0;
  const starts = sizes.map((bytes) => {
    const start = Math.ceil(end / alignment) * alignment;
    end = start + bytes;
    return start;
  });
  const buffer = new ArrayBuffer(end + alignment);
  const first = addon.prepareBuffer(buffer, alignment);
  return starts.map((start, at) => new Float32Array(buffer, first + start, lengths[at]));
}

export function alignedFloats(addon: Addon, length: number): Float32Array {
  return alignedArrays(addon, [length])[0] as Float32Array;
}

export interface Loan {
  /** Of the length that was asked for. */
  values: Float32Array;
  readonly whole: Float32Array;
  giveBack(): void;
}

/** The free arrays of one size, and when one last came back. */
interface Shelf {
  readonly free: Loan[];
  usedAt: number;
}

/** Aligned arrays that are used again and again, so that neither a training step nor a token allocates any. */
export class BufferPool {
  readonly #shelves: Map<number, Shelf> = new Map();
  #returns: number = 0;
  /** These three count floats. */
  #owned: number = 0;
  #lent: number = 0;
  #mostLent: number = 0;

  constructor(private readonly addon: Addon) {}

  /** An array with any contents: of its size, the one most recently given back, which is the likeliest to be in a cache. */
  take(length: number): Loan {
    const capacity = sizeClass(length);
    const loan = this.#takeFree(capacity, capacity / LEAST_FILL) ?? this.#allocate(capacity);
    this.#lent += loan.whole.length;
    this.#mostLent = Math.max(this.#mostLent, this.#lent);
    if (loan.values.length !== length) loan.values = loan.whole.subarray(0, length);
    return loan;
  }

  /** The smallest free array in a range of sizes. */
  #takeFree(least: number, most: number): Loan | undefined {
    for (let size = least; size <= most; size = sizeClass(size + 1)) {
      const loan = this.#shelves.get(size)?.free.pop();
      if (loan) return loan;
    }
    return undefined;
  }

  #allocate(capacity: number): Loan {
    // The new array can stand in for one that is a little smaller.
    this.#owned +=
      capacity - (this.#takeFree(sizeClass(Math.ceil(capacity * LEAST_FILL)), capacity)?.whole.length ?? 0);
    const mostKept = Math.max(LEAST_KEPT, MOST_KEPT * Math.max(this.#mostLent, this.#lent + capacity));
    for (const [size, { free }] of [...this.#shelves].sort(([, one], [, other]) => one.usedAt - other.usedAt))
      if (this.#owned > mostKept) this.#owned -= size * free.splice(0).length;
    const shelf = this.#shelves.get(capacity) ?? { free: [], usedAt: 0 };
    this.#shelves.set(capacity, shelf);
    const whole = alignedFloats(this.addon, capacity);
    const giveBack = (): void => {
      shelf.free.push(loan);
      shelf.usedAt = ++this.#returns;
      this.#lent -= capacity;
    };
    const loan: Loan = { values: whole, whole, giveBack };
    return loan;
  }
}
