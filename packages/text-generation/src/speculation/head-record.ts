import type { Candidate } from "./candidates.js";
import { CLUE, Weights } from "./clues.js";
import type { Guesses } from "./guesses.js";

/** How many answers it remembers, and how many guesses of each. */
const ANSWERS = 16;
export const RANKS: number = 3;

/** What a head's candidates are worth, and what asking it has lately added to the other sources' guesses. */
export class HeadRecord {
  readonly weights: Weights = new Weights(true);
  /**
   * [ANSWERS, RANKS]: shares of the chance that the best guess left open before the head was asked. The first is what the best
   * guess then gained, and the others are what the next best had. It starts with a spread of fair answers.
   */
  readonly lifts: Float64Array = Float64Array.from({ length: ANSWERS * RANKS }, (_, at) => {
    const first = 0.1 + 0.8 * (Math.floor(at / RANKS) / ANSWERS) ** 2;
    return at % RANKS === 0 ? first : ((1 - first) * 0.16) / (at % RANKS);
  });
  #answers: number = 0;

  /** Adds the head's candidates to guesses that have been weighed without them. */
  weigh(guesses: Guesses, candidates: readonly Candidate[]): void {
    const known = guesses.best[0]?.chance ?? 0;
    for (const { id, probability } of candidates) {
      guesses.note(id, CLUE.drawn);
      guesses.note(id, CLUE.drawnOdds, Math.log((probability + 1e-4) / (1.001 - Math.min(1, probability))));
    }
    if (candidates[0]) guesses.note(candidates[0].id, CLUE.drawnFirst);
    guesses.weigh(this.weights);
    for (const guess of guesses.best) guess.isHeads = candidates.some(({ id }) => id === guess.id);
    const first = (this.#answers++ % ANSWERS) * RANKS;
    for (let rank = 0; rank < RANKS; rank++) {
      const lift = (guesses.best[rank]?.chance ?? 0) - (rank === 0 ? known : 0);
      this.lifts[first + rank] = Math.min(1, Math.max(0, lift / (1.001 - known)));
    }
  }
}
