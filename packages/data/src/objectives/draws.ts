import { createHash } from "node:crypto";

/** Random numbers that depend only on a key, so that a sample can be made again from its number. */
export class Draws {
  readonly #state: Uint32Array;

  constructor(...key: readonly (string | number)[]) {
    const digest = createHash("sha256").update(JSON.stringify(key)).digest();
    this.#state = Uint32Array.from({ length: 4 }, (_, word) => digest.readUInt32LE(4 * word));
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

  shuffled<Item>(items: Iterable<Item>): Item[] {
    const all = [...items];
    for (let at = all.length - 1; at > 0; at--) {
      const other = this.integer(0, at);
      [all[at], all[other]] = [all[other] as Item, all[at] as Item];
    }
    return all;
  }
}
