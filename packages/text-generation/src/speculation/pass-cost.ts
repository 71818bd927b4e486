/** Up to about this many rows, their arithmetic hides behind reading the weights. */
export const FEW_ROWS: number = 4;

/** Below this, a timing is more likely noise than the truth. */
const LEAST_ROW_COST = 0.02;
/** The weight of each new timing, in the machine's speed and in the costs of rows. */
const PACE = { speed: 0.1, rows: 0.01 };
/** A pause of the collector or the system can make one timing any size, so none counts as further off than this. */
const MOST_SURPRISE = 0.5;

/** A pass's rows after the first: those among the few, and those beyond. */
const extraRows = (rows: number): number[] => [Math.min(rows, FEW_ROWS) - 1, Math.max(0, rows - FEW_ROWS)];

/** The time of a pass by its rows, as two straight lines. It follows the timings of real passes. */
export class PassCost {
  /** Of a pass over one row. */
  unitMs: number;
  readonly #slopes: number[];
  /** The recent mean of `extraRows`. */
  readonly #usual: number[] = [0, 0];

  /** From the times of one row, of `FEW_ROWS` and of twice as many. */
  constructor(oneMs: number, fewMs: number, twiceMs: number) {
    this.unitMs = oneMs;
    const first = Math.max(2 * LEAST_ROW_COST, (fewMs / oneMs - 1) / (FEW_ROWS - 1));
    this.#slopes = [first, Math.max(first, (twiceMs - fewMs) / oneMs / FEW_ROWS)];
  }

  /** In units of a pass over one row. */
  of(rows: number): number {
    const [few, many] = this.#slopes as [number, number];
    return 1 + few * (Math.min(rows, FEW_ROWS) - 1) + many * Math.max(0, rows - FEW_ROWS);
  }

  /** Of one more row in a pass that has `rows`. */
  ofNextRow(rows: number): number {
    return this.#slopes[rows < FEW_ROWS ? 0 : 1] as number;
  }

  /** The machine's speed drifts, so only a surprise that goes with an unusual number of rows is put down to the rows. */
  observe(rows: number, ms: number): void {
    const expected = this.of(rows);
    const surprise = Math.min(MOST_SURPRISE, ms / this.unitMs / expected - 1);
    const usualCost = (): number =>
      this.#usual.reduce((sum, count, at) => sum + count * (this.#slopes[at] as number), 1);
    const usualMs = this.unitMs * usualCost() * (1 + PACE.speed * surprise);
    const unusual = extraRows(rows).map((count, at) => count - (this.#usual[at] as number));
    const step = (PACE.rows * surprise * expected) / Math.max(1, Math.hypot(...unusual));
    for (const [at, count] of unusual.entries())
      this.#slopes[at] = Math.min(1, Math.max(LEAST_ROW_COST, (this.#slopes[at] as number) + step * count));
    // The lines turn about the usual pass, whose time is the best known.
    this.unitMs = usualMs / usualCost();
    for (const [at, count] of unusual.entries()) this.#usual[at] = (this.#usual[at] as number) + PACE.speed * count;
  }
}
