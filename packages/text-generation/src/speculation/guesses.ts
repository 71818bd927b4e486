import { isAllowed, type RandomKey, randomUniform } from "@offramp/kernels";
import { CLUE, type Weights } from "./clues.js";

/** How many guesses for one position may get rows. */
const MOST_BEST = 6;
/** Keeps a sum of exponentials finite. */
const MOST_SCORE = 30;

/** Something that guesses the next token with no help from a head. */
export interface Source {
  /** Notes its clues for the token that follows `text`: the sequence's tokens, and then any drafts. */
  offer(text: readonly number[], guesses: Guesses): void;
}

export interface Guess {
  readonly id: number;
  /** That the full model draws it, if all that comes before it is right. */
  readonly chance: number;
  /** Whether it is among a head's candidates. */
  isHeads: boolean;
}

/** How the full model will draw a position's token. */
export interface Draw {
  readonly key: RandomKey;
  readonly position: number;
  readonly temperature: number;
  /** A grammar's mask. */
  readonly allowed: Int32Array | undefined;
}

interface Weighing {
  readonly weights: Weights;
  /** Of the ids that there were by then. */
  readonly chances: readonly number[];
  /** How many clues had been noted. */
  readonly notes: number;
}

/**
 * All the sources' guesses at one token. Their chances are a softmax over them and "none of these", so sources that agree
 * raise a token's chance, and a rival lowers it.
 */
export class Guesses {
  /** The likeliest by the latest weighing, best first. */
  best: Guess[] = [];
  readonly #ids: number[] = [];
  /** For each note: the place of its id, its clue and its value. */
  readonly #places: number[] = [];
  readonly #clues: number[] = [];
  readonly #values: number[] = [];
  readonly #weighings: Weighing[] = [];

  constructor(private readonly draw: Draw) {}

  note(id: number, clue: number, value: number = 1): void {
    let place = this.#ids.indexOf(id);
    if (place < 0) {
      const { key, position, temperature, allowed } = this.draw;
      if (allowed && !isAllowed(allowed, id)) return;
      place = this.#ids.push(id) - 1;
      this.#add(place, CLUE.bias, 1);
      // Above 1 the noise mostly picks tokens that nothing has guessed.
      if (temperature > 0)
        this.#add(place, CLUE.noise, -Math.min(1, temperature) * Math.log(-Math.log(randomUniform(key, position, id))));
    }
    this.#add(place, clue, value);
  }

  #add(place: number, clue: number, value: number): void {
    this.#places.push(place);
    this.#clues.push(clue);
    this.#values.push(value);
  }

  /** Sets `best` from the clues so far. */
  weigh(weights: Weights): void {
    const ids = this.#ids;
    const notes = this.#places.length;
    const chances: number[] = [];
    for (let place = 0; place < ids.length; place++) chances.push(0);
    for (let at = 0; at < notes; at++) {
      const weight = weights.values[this.#clues[at] as number] as number;
      (chances[this.#places[at] as number] as number) += weight * (this.#values[at] as number);
    }
    let total = 1;
    for (let place = 0; place < ids.length; place++) {
      chances[place] = Math.exp(Math.min(MOST_SCORE, chances[place] as number));
      total += chances[place] as number;
    }
    const best: Guess[] = [];
    for (let place = 0; place < ids.length; place++) {
      const chance = (chances[place] as number) / total;
      chances[place] = chance;
      let rank = best.length;
      if (rank === MOST_BEST && chance <= (best[--rank] as Guess).chance) continue;
      for (; rank > 0 && (best[rank - 1] as Guess).chance < chance; rank--) best[rank] = best[rank - 1] as Guess;
      best[rank] = { id: ids[place] as number, chance, isHeads: false };
    }
    this.best = best;
    this.#weighings.push({ weights, chances, notes });
  }

  /** Moves the weights of each weighing up the gradient of the outcome's log-likelihood. */
  learn(actual: number): void {
    const right = this.#ids.indexOf(actual);
    for (const { weights, chances, notes } of this.#weighings) {
      for (let at = 0; at < notes; at++) {
        const place = this.#places[at] as number;
        const error = (place === right ? 1 : 0) - (chances[place] as number);
        (weights.gradient[this.#clues[at] as number] as number) += error * (this.#values[at] as number);
      }
      weights.step();
    }
  }
}
