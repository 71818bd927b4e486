import { createHash } from "node:crypto";

const ROUNDS = 8;
/** Narrower halves would reach only a few of the possible orders. */
const LEAST_HALF_BITS = 4;

/**
 * A shuffle of 0 … size - 1 that is computed one element at a time, and depends only on `key`. It is a Feistel
 * network over the next power of four, applied again until the result is in range (four times at most, on average,
 * for any but a tiny size).
 */
export function keyedPermutation(size: number, key: readonly (string | number)[]): (index: number) => number {
  const digest = createHash("sha256").update(JSON.stringify(key)).digest();
  const roundKeys = Array.from({ length: ROUNDS }, (_, round) => digest.readInt32LE(4 * round));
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

/** MurmurHash3's finalizer: each bit of the input affects every bit of the output. */
function mix(word: number): number {
  const first = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return second ^ (second >>> 16);
}
