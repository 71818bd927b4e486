// Token recycling (Luo et al., 2024): every row that the model checks says what it finds likely next, be the row right or wrong.
import { CLUE } from "./clues.js";
import type { Guesses, Source } from "./guesses.js";
import { type Likeliest, Tallies } from "./tallies.js";

const keyOfPair = (before: number, last: number): number => Math.imul(before + 2, 0x9e3779b1) ^ last;

/** The model's likeliest successors of each token, and of each pair. */
export class Successors implements Source {
  readonly #tallies: Tallies;

  constructor(slots: number) {
    this.#tallies = new Tallies(slots, 10);
  }

  /** `before` is -1 at the start of a text. */
  add(before: number, last: number, likeliest: Likeliest): void {
    this.#tallies.add(last, likeliest);
    this.#tallies.add(keyOfPair(before, last), likeliest);
  }

  offer(text: readonly number[], guesses: Guesses): void {
    const last = text.at(-1) as number;
    this.#tallies.offer(last, guesses, CLUE.afterToken);
    this.#tallies.offer(keyOfPair(text.at(-2) ?? -1, last), guesses, CLUE.afterPair);
  }
}

/** What the model put after one sequence's refused drafts. It often follows the right token too, at the same position. */
export class Echoes implements Source {
  readonly #tallies: Tallies = new Tallies(16, 3);

  add(position: number, likeliest: Likeliest): void {
    this.#tallies.add(position, likeliest);
  }

  offer(text: readonly number[], guesses: Guesses): void {
    this.#tallies.offer(text.length, guesses, CLUE.afterRefused);
  }
}
