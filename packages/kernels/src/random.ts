import type { RandomKey } from "./ops.js";

// A counter-based generator: a number depends on its key and its coordinates, and on nothing drawn before it. So
// results do not change with batch splits, threads or resuming. native/kernels/random.h computes the same bits.

/** A bijection of 32-bit words in which every input bit affects every output bit (Wellons's "lowbias32" constants). */
export function mix(word: number): number {
  let x = word ^ (word >>> 16);
  x = Math.imul(x, 0x7feb352d);
  x ^= x >>> 15;
  x = Math.imul(x, 0x846ca68b);
  return (x ^ (x >>> 16)) >>> 0;
}

/** The key of the stream that a seed gives to one use: a parameter's name, say, or a dropout site and a step. */
export function randomKey(seed: number, ...labels: readonly (string | number)[]): RandomKey {
  const name = JSON.stringify([seed, ...labels]);
  let first = 0x9e3779b9;
  let second = 0x85ebca6b;
  for (let index = 0; index < name.length; index++) {
    first = mix(first ^ name.charCodeAt(index));
    second = mix(second + first);
  }
  return [mix(first + second), second];
}

/** 32 random bits, as an unsigned integer. Coordinates wrap at 2^32. */
export function randomBits(key: RandomKey, row: number, column: number): number {
  return mix(mix(row + key[0]) ^ mix(column + key[1]));
}

/** Uniform, strictly between 0 and 1. */
export function randomUniform(key: RandomKey, row: number, column: number): number {
  return (randomBits(key, row, column) + 0.5) / 2 ** 32;
}

/** A row-major matrix of normal numbers with mean 0. */
export function randomNormal(key: RandomKey, rows: number, columns: number, deviation: number): Float32Array {
  const values = new Float32Array(rows * columns);
  for (let row = 0; row < rows; row++) {
    // Box-Muller turns two uniform numbers into two normal ones.
    for (let column = 0; column < columns; column += 2) {
      const radius = deviation * Math.sqrt(-2 * Math.log(randomUniform(key, row, column)));
      const angle = 2 * Math.PI * randomUniform(key, row, column + 1);
      values[row * columns + column] = radius * Math.cos(angle);
      if (column + 1 < columns) values[row * columns + column + 1] = radius * Math.sin(angle);
    }
  }
  return values;
}

/** Random bits below this mean that an element is dropped. */
export function dropThreshold(rate: number): number {
  return Math.floor(rate * 2 ** 32);
}
