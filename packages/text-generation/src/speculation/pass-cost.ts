/**
 * The sizes of pass between which its time is taken for a straight line. The last line goes on. Rows are nearly free while their
 * arithmetic hides behind reading the weights, and that ends at the second on one CPU and beyond the eighth on another.
 */
export const TIMED_ROWS: readonly number[] = [1, 2, 3, 4, 8];
const LINES = TIMED_ROWS.length - 1;

/** Below this, a timing is more likely noise than the truth. */
const LEAST_ROW_COST = 0.02;
/** The weight of each new timing, in the machine's speed and in the costs of rows. */
const PACE = { speed: 0.1, rows: 0.02 };
/** A pause of the collector or the system can make one timing any size, so none counts as further off than this. */
const MOST_SURPRISE = 0.5;

const withinBounds = (slope: number): number => Math.min(1, Math.max(LEAST_ROW_COST, slope));

/** How many of a pass's rows lie on a line. */
function rowsOn(line: number, rows: number): number {
  const end = line === LINES - 1 ? rows : Math.min(rows, TIMED_ROWS[line + 1] as number);
  return Math.max(0, end - (TIMED_ROWS[line] as number));
}

/** Of the lower convex hull of the times. No row is cheaper than the one before it, so a time above the hull is noise. */
function convexSlopes(times: readonly number[]): number[] {
  const slope = (from: number, to: number): number =>
    ((times[to] as number) - (times[from] as number)) / ((TIMED_ROWS[to] as number) - (TIMED_ROWS[from] as number));
  const lines = [...Array(LINES).keys()];
  return lines.map((line) =>
    Math.max(
      ...lines.slice(0, line + 1).map((from) => Math.min(...lines.slice(line).map((to) => slope(from, to + 1)))),
    ),
  );
}

/** The time of a pass by its rows. It follows the timings of real passes. */
export class PassCost {
  /** Of a pass over one row. */
  unitMs: number;
  /** Of a row on each line. */
  readonly #slopes: number[];
  /** The recent mean number of rows on each. */
  readonly #usual: number[] = Array(LINES).fill(0);

  /** From the times of `TIMED_ROWS`. */
  constructor(timesMs: readonly number[]) {
    this.unitMs = timesMs[0] as number;
    this.#slopes = convexSlopes(timesMs).map((ms) => Math.max(2 * LEAST_ROW_COST, ms / this.unitMs));
  }

  /** In units of a pass over one row. */
  of(rows: number): number {
    return this.#slopes.reduce((sum, slope, line) => sum + slope * rowsOn(line, rows), 1);
  }

  /** Of one more row in a pass that has `rows`. */
  ofNextRow(rows: number): number {
    let line = LINES - 1;
    while (line > 0 && rows < (TIMED_ROWS[line] as number)) line--;
    return this.#slopes[line] as number;
  }

  get #ofUsual(): number {
    return this.#slopes.reduce((sum, slope, line) => sum + slope * (this.#usual[line] as number), 1);
  }

  /** The machine's speed drifts, so only a surprise that goes with an unusual number of rows is put down to the rows. */
  observe(rows: number, ms: number): void {
    const expected = this.of(rows);
    const surprise = Math.min(MOST_SURPRISE, ms / this.unitMs / expected - 1);
    const usualMs = this.unitMs * this.#ofUsual * (1 + PACE.speed * surprise);
    const unusual = this.#usual.map((usual, line) => rowsOn(line, rows) - usual);
    const step = (PACE.rows * surprise * expected) / Math.max(1, Math.hypot(...unusual));
    const slopes = this.#slopes;
    for (let line = 0; line < LINES; line++) {
      const slope = withinBounds((slopes[line] as number) + step * (unusual[line] as number));
      // This keeps them convex, and so corrects the cost of a row that every pass has.
      const excess = Math.max(0, (slopes[line - 1] ?? 0) - slope) / 2;
      if (excess > 0) (slopes[line - 1] as number) -= excess;
      slopes[line] = slope + excess;
    }
    // The lines turn about the usual pass, whose time is the best known.
    this.unitMs = usualMs / this.#ofUsual;
    for (const [line, count] of unusual.entries()) (this.#usual[line] as number) += PACE.speed * count;
  }
}
