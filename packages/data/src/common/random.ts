// Randomness that is computed from a key. Stored runs resume by these very numbers, so no library can stand in.

import { createHash } from "node:crypto";

type Key = readonly (string | number)[];

/** Narrower halves would reach only a few of the possible orders. */
const LEAST_HALF_BITS = 4;

/** Eight 32-bit words that depend only on the key. */
function wordsFrom(key: Key): number[] {
  const digest = createHash("sha256").update(JSON.stringify(key)).digest();
  return Array.from({ length: 8 }, (_, word) => digest.readInt32LE(4 * word));
}

/**
 * A shuffle of 0 … size - 1 that is computed one element at a time, and depends only on `key`. It is a Feistel
 * network over the next power of four, applied again until the result is in range (four times at most, on average,
 * for any but a tiny size).
 */
export function keyedPermutation(size: number, key: Key): (index: number) => number {
  const roundKeys = wordsFrom(key);
  let half = 2 ** LEAST_HALF_BITS;
  while (half * half < size) half *= 2;

  return (index) => {
    let value = index;
    do {
      let left = Math.floor(value / half);
      let right = value % half;
      for (const roundKey of roundKeys) [left, right] = [right, left ^ (mix(right ^ roundKey) & (half - 1))];
      value = left * half + right;
    } while (value >= size);
    return value;
  };
}

/** Which of an epoch's samples has each number. The numbers run on across epochs, each of which has its own order. */
export function shuffledSamples(samplesPerEpoch: number, seed: number): (sample: number) => number {
  let latest: { epoch: number; order: (index: number) => number } | undefined;
  return (sample) => {
    const epoch = Math.floor(sample / samplesPerEpoch);
    if (latest?.epoch !== epoch) latest = { epoch, order: keyedPermutation(samplesPerEpoch, ["epoch", seed, epoch]) };
    return latest.order(sample % samplesPerEpoch);
  };
}

export function shuffledSample(sample: number, samplesPerEpoch: number, seed: number): number {
  return shuffledSamples(samplesPerEpoch, seed)(sample);
}

/** MurmurHash3's finalizer: each bit of the input affects every bit of the output. */
function mix(word: number): number {
  const first = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return second ^ (second >>> 16);
}

/** Random numbers that depend only on a key, so that a sample can be made again from its number. */
export class Draws {
  readonly #state: Uint32Array;

  constructor(...key: Key) {
    this.#state = Uint32Array.from(wordsFrom(key).slice(0, 4));
  }

  /** From 0 up to 1. It is the small fast counting generator, sfc32. */
  uniform(): number {
    const [a = 0, b = 0, c = 0, count = 0] = this.#state;
    const next = (a + b + count) >>> 0;
    this.#state.set([b ^ (b >>> 9), c + (c << 3), ((c << 21) | (c >>> 11)) + next, count + 1]);
    return next / 2 ** 32;
  }

  /** From `least` to `most`, both included. */
  integer(least: number, most: number): number {
    return least + Math.floor(this.uniform() * (most - least + 1));
  }

  /** An index, with chances in proportion to the weights. */
  weighted(weights: readonly number[]): number {
    let left = this.uniform() * weights.reduce((sum, weight) => sum + weight, 0);
    const found = weights.findIndex((weight) => {
      left -= weight;
      return left < 0;
    });
    return found < 0 ? weights.findLastIndex((weight) => weight > 0) : found;
  }

  /** In place. */
  shuffle<Items extends unknown[] | Uint32Array>(items: Items): Items {
    for (let at = items.length - 1; at > 0; at--) {
      const other = this.integer(0, at);
      [items[at], items[other]] = [items[other], items[at]];
    }
    return items;
  }

  shuffled<Item>(items: Iterable<Item>): Item[] {
    return this.shuffle([...items]);
  }
}
