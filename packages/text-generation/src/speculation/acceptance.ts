/** What is kept of the record at each new outcome, so that it follows about the last 500. */
const MEMORY = 0.998;
/** The outcomes that a grade's first estimate is worth. */
const PRIOR_WEIGHT = 2;

/** How often guesses of each grade have been right lately, and how often each grade comes up. */
export class Acceptance {
  readonly #trials: number[];
  readonly #hits: number[];

  constructor(private readonly priors: readonly number[]) {
    this.#trials = priors.map(() => 0);
    this.#hits = priors.map(() => 0);
  }

  observe(grade: number, right: boolean): void {
    for (let at = 0; at < this.priors.length; at++) {
      this.#trials[at] = MEMORY * (this.#trials[at] as number) + (at === grade ? 1 : 0);
      this.#hits[at] = MEMORY * (this.#hits[at] as number) + (at === grade && right ? 1 : 0);
    }
  }

  rate(grade: number): number {
    return (
      ((this.#hits[grade] as number) + PRIOR_WEIGHT * (this.priors[grade] as number)) /
      ((this.#trials[grade] as number) + PRIOR_WEIGHT)
    );
  }

  /** The mean of `outcome(rate)` for a guess whose grade is not yet known. */
  expect(outcome: (rate: number) => number): number {
    let [sum, total] = [0, 0];
    for (const [grade, trials] of this.#trials.entries()) {
      sum += (trials + 1) * outcome(this.rate(grade));
      total += trials + 1;
    }
    return sum / total;
  }
}
