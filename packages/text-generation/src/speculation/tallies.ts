import type { ScoredPlace } from "@offramp/kernels";
import { RUNNERS_UP } from "../writing.js";
import type { Guesses } from "./guesses.js";

/** A probability says little below this, and by its log above it. */
const FAINT = 0.01;

/** A row's likeliest tokens, with probabilities that sum to 1 among them. */
export interface Likeliest {
  readonly ids: readonly number[];
  readonly probabilities: readonly number[];
}

/** `top` is best first. */
export function likeliestOf(top: readonly ScoredPlace[]): Likeliest {
  const [ids, probabilities]: [number[], number[]] = [[], []];
  let total = 0;
  for (const { place, logit } of top) {
    const odds = Math.exp(logit - (top[0] as ScoredPlace).logit);
    // This also leaves out logits that are not numbers.
    if (!(odds > FAINT / 4)) break;
    ids.push(place);
    probabilities.push(odds);
    total += odds;
  }
  for (let at = 0; at < ids.length; at++) (probabilities[at] as number) /= total;
  return { ids, probabilities };
}

/** For each key, the running mean of some rows' probabilities, of which it keeps the largest. A new key evicts any in its slot. */
export class Tallies {
  readonly #keys: Int32Array;
  readonly #counts: Uint8Array;
  /** [slots, RUNNERS_UP] */
  readonly #ids: Int32Array;
  readonly #means: Float32Array;

  constructor(
    /** A power of 2. */
    slots: number,
    /** The mean follows about so many of the latest rows. */
    private readonly span: number,
  ) {
    this.#keys = new Int32Array(slots);
    this.#counts = new Uint8Array(slots);
    this.#ids = new Int32Array(slots * RUNNERS_UP);
    this.#means = new Float32Array(slots * RUNNERS_UP);
  }

  add(key: number, { ids, probabilities }: Likeliest): void {
    const slot = key & (this.#keys.length - 1);
    const [first, means] = [slot * RUNNERS_UP, this.#means];
    const count = this.#keys[slot] === key ? Math.min(this.span, (this.#counts[slot] as number) + 1) : 1;
    this.#keys[slot] = key;
    this.#counts[slot] = count;
    for (let at = first; at < first + RUNNERS_UP; at++) (means[at] as number) *= 1 - 1 / count;
    for (let rank = 0; rank < ids.length; rank++) {
      const share = (probabilities[rank] as number) / count;
      let [at, least] = [first, first];
      for (; at < first + RUNNERS_UP && this.#ids[at] !== ids[rank]; at++)
        if ((means[at] as number) < (means[least] as number)) least = at;
      if (at < first + RUNNERS_UP) (means[at] as number) += share;
      else if (share > (means[least] as number)) {
        this.#ids[least] = ids[rank] as number;
        means[least] = share;
      }
    }
  }

  /** Notes each of a key's tokens under `clue`. */
  offer(key: number, guesses: Guesses, clue: number): void {
    const slot = key & (this.#keys.length - 1);
    if (this.#keys[slot] !== key) return;
    for (let at = slot * RUNNERS_UP; at < (slot + 1) * RUNNERS_UP; at++) {
      const mean = this.#means[at] as number;
      if (mean > FAINT / 4) guesses.note(this.#ids[at] as number, clue, Math.log(1 + mean / FAINT));
    }
  }
}
