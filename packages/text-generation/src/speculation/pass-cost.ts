/** Up to about this many rows, their arithmetic hides behind reading the weights. */
export const FEW_ROWS: number = 4;

/** Below this, a timing is more likely noise than the truth. */
const LEAST_ROW_COST = 0.02;
/** The weight of each new timing, in the machine's speed and in the costs of rows. */
const PACE = { speed: 0.1, rows: 0.01 };
/** A pause of the collector or the system can make one timing any size, so none counts as further off than this. */
const MOST_SURPRISE = 0.5;

const withinBounds = (slope: number): number => Math.min(1, Math.max(LEAST_ROW_COST, slope));

/** The time of a pass by its rows, as two straight lines. It follows the timings of real passes. */
export class PassCost {
  /** Of a pass over one row. */
  unitMs: number;
  /** Of each row after the first that is among the few, and of each beyond them. */
  #fewSlope: number;
  #manySlope: number;
  /** The recent mean numbers of those two kinds of row. */
  #usualFew: number = 0;
  #usualMany: number = 0;

  /** From the times of one row, of `FEW_ROWS` and of twice as many. */
  constructor(oneMs: number, fewMs: number, twiceMs: number) {
    this.unitMs = oneMs;
    this.#fewSlope = Math.max(2 * LEAST_ROW_COST, (fewMs / oneMs - 1) / (FEW_ROWS - 1));
    this.#manySlope = Math.max(this.#fewSlope, (twiceMs - fewMs) / oneMs / FEW_ROWS);
  }

  #costOf(few: number, many: number): number {
    return 1 + few * this.#fewSlope + many * this.#manySlope;
  }

  /** In units of a pass over one row. */
  of(rows: number): number {
    return this.#costOf(Math.min(rows, FEW_ROWS) - 1, Math.max(0, rows - FEW_ROWS));
  }

  /** Of one more row in a pass that has `rows`. */
  ofNextRow(rows: number): number {
    return rows < FEW_ROWS ? this.#fewSlope : this.#manySlope;
  }

  /** The machine's speed drifts, so only a surprise that goes with an unusual number of rows is put down to the rows. */
  observe(rows: number, ms: number): void {
    const expected = this.of(rows);
    const surprise = Math.min(MOST_SURPRISE, ms / this.unitMs / expected - 1);
    const usualMs = this.unitMs * this.#costOf(this.#usualFew, this.#usualMany) * (1 + PACE.speed * surprise);
    const unusualFew = Math.min(rows, FEW_ROWS) - 1 - this.#usualFew;
    const unusualMany = Math.max(0, rows - FEW_ROWS) - this.#usualMany;
    const step = (PACE.rows * surprise * expected) / Math.max(1, Math.hypot(unusualFew, unusualMany));
    this.#fewSlope = withinBounds(this.#fewSlope + step * unusualFew);
    this.#manySlope = withinBounds(this.#manySlope + step * unusualMany);
    // The lines turn about the usual pass, whose time is the best known.
    this.unitMs = usualMs / this.#costOf(this.#usualFew, this.#usualMany);
    this.#usualFew += PACE.speed * unusualFew;
    this.#usualMany += PACE.speed * unusualMany;
  }
}
