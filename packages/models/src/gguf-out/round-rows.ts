// Rounds weights to GGUF's grids with no data. Each group of weights tries a few scales, refits each by least squares
// and keeps the best. The nearest numbers that a file can hold are then tried in the same way.
import { GRIDS, type Grid, type RoundedRows } from "@offramp/kernels";
import { FINEST_HALF, roundToHalf } from "./half.js";

/** Where the trials put a group's weights among the levels. */
interface Search {
  /** The level of its largest weight, or in a grid with offsets, those of its highest and its lowest. */
  readonly trials: readonly (readonly [number, number?])[];
  /** The factor that is farthest from zero. */
  readonly widestFactor?: number;
}

const peaks = (first: number, step: number, count: number): [number][] =>
  Array.from({ length: count }, (_, index) => [first + index * step]);

/** Either end of a group may stop short of the outermost level, or be clipped. */
const ends = (top: number): [number, number][] =>
  [-0.3, 0.1, 0.5].flatMap((over) => [-0.3, 0.1, 0.5].map((under): [number, number] => [top + over, -under]));

export const SEARCHES = {
  Q8_0: { trials: peaks(127, -0.7, 4) },
  Q6_K: { trials: peaks(-32.4, 0.45, 9), widestFactor: -128 },
  Q5_K: { trials: ends(31), widestFactor: 63 },
  Q5_0: { trials: peaks(-16.6, 0.3, 8) },
  Q4_K: { trials: ends(15), widestFactor: 63 },
  IQ4_NL: { trials: [...peaks(-139, 6, 7), ...peaks(104, 7, 4)] },
} as const satisfies Record<string, Search>;
export type SearchedGrid = keyof typeof SEARCHES;

/** Levels are whole numbers, so within each half of a unit the same one is nearest. These cells reach from -256 to 256. */
const CELLS = 1024;
const ZERO_CELL = CELLS / 2;

/** Of the group in hand: its weights, and how much each one's error counts. */
const weights = new Float64Array(32);
const counts = new Float64Array(32);
/** Of the grid in hand. */
const codeIn = new Uint8Array(CELLS);
const levelIn = new Float64Array(CELLS);

/** One is in use at a time. Its numbers start as fractions, so that V8 holds them as such from the first. */
class GroupRounder {
  /** The best so far, where weight = step * level - offset, and its error but for a constant. */
  step = 0.5;
  offset = 0.5;
  error = 0.5;
  readonly #size: number;
  #lowest = 0.5;
  #highest = 0.5;
  /** Sums over the group, of terms that are each multiplied by their count. */
  #ones = 0.5;
  #weights = 0.5;
  #levels = 0.5;
  #squares = 0.5;
  #products = 0.5;

  constructor({ levels, group }: Grid) {
    this.#size = group;
    // Kernels negate levels within a byte, which -128 does not survive.
    for (let cell = 0, code = levels[0] === -128 ? 1 : 0; cell < CELLS; cell++) {
      while (cell - ZERO_CELL >= (levels[code] as number) + (levels[code + 1] ?? CELLS)) code++;
      codeIn[cell] = code;
      levelIn[cell] = levels[code] as number;
    }
  }

  /** Large weights count for more, since a model is more sensitive to them. */
  take(values: Float32Array, first: number): void {
    const size = this.#size;
    let lowest = 0;
    let highest = 0;
    let magnitudes = 0;
    for (let at = 0; at < size; at++) {
      const weight = values[first + at] as number;
      weights[at] = weight;
      magnitudes += Math.abs(weight);
      if (weight < lowest) lowest = weight;
      if (weight > highest) highest = weight;
    }
    const usual = magnitudes / size;
    let ones = 0;
    let sum = 0;
    for (let at = 0; at < size; at++) {
      const count = usual + Math.abs(weights[at] as number);
      counts[at] = count;
      ones += count;
      sum += count * (weights[at] as number);
    }
    this.#lowest = lowest;
    this.#highest = highest;
    this.#ones = ones;
    this.#weights = sum;
    this.step = 0;
    this.offset = 0;
    this.error = Number.POSITIVE_INFINITY;
  }

  /** Takes each weight to its nearest level. */
  #round(step: number, offset: number): void {
    const size = this.#size;
    const slope = step === 0 ? 0 : 2 / step;
    const start = ZERO_CELL + offset * slope;
    let levels = 0;
    let squares = 0;
    let products = 0;
    for (let at = 0; at < size; at++) {
      const weight = weights[at] as number;
      const level = levelIn[(weight * slope + start) & (CELLS - 1)] as number;
      const term = (counts[at] as number) * level;
      levels += term;
      squares += term * level;
      products += term * weight;
    }
    this.#levels = levels;
    this.#squares = squares;
    this.#products = products;
  }

  /** Whether these are the best yet, with the levels of the last rounding. */
  #keeps(step: number, offset: number): boolean {
    const error =
      step * (step * this.#squares - 2 * this.#products - 2 * offset * this.#levels) +
      offset * (offset * this.#ones + 2 * this.#weights);
    if (!(error < this.error)) return false;
    this.step = step;
    this.offset = offset;
    this.error = error;
    return true;
  }

  tryExactly(step: number, offset: number): boolean {
    this.#round(step, offset);
    return this.#keeps(step, offset);
  }

  tryPeakAt(level: number): void {
    this.#round((this.#highest > -this.#lowest ? this.#highest : this.#lowest) / level, 0);
    this.#keeps(this.#products / this.#squares, 0);
  }

  tryEndsAt(top: number, bottom: number): void {
    const step = (this.#highest - this.#lowest) / (top - bottom);
    this.#round(step, bottom * step - this.#lowest);
    const spread = this.#ones * this.#squares - this.#levels * this.#levels;
    const fitted = (this.#ones * this.#products - this.#levels * this.#weights) / spread;
    const offset = (fitted * this.#levels - this.#weights) / this.#ones;
    // An offset's factor has no sign. Weights that are all alike have no spread, and one of the other two holds them.
    if (fitted > 0 && offset >= 0 && spread > 1e-9 * this.#ones * this.#squares) this.#keeps(fitted, offset);
    else {
      this.#keeps(Math.max(0, this.#products / this.#squares), 0);
      this.#keeps(0, -this.#lowest);
    }
  }

  writeCodes(codes: Uint8Array, first: number): void {
    const size = this.#size;
    const slope = this.step === 0 ? 0 : 2 / this.step;
    const start = ZERO_CELL + this.offset * slope;
    for (let at = 0; at < size; at++)
      codes[first + at] = codeIn[((weights[at] as number) * slope + start) & (CELLS - 1)] as number;
  }
}

/** The fp16 number that gives the largest of `values` the widest factor. */
function unitOf(values: Float64Array, widestFactor: number): number {
  let peak = 0;
  for (const value of values) if (Math.abs(value) > Math.abs(peak)) peak = value;
  const unit = peak / widestFactor;
  // The smallest fp16 numbers are coarse, and one that fell short would clip the whole group.
  return roundToHalf(unit + (Math.abs(unit) < 64 * FINEST_HALF ? (Math.sign(unit) * FINEST_HALF) / 2 : 0));
}

/** `values` is whole spans of the grid. Weights that are too large for fp16's scales give scales beyond its range. */
export function roundRows(values: Float32Array, name: SearchedGrid): RoundedRows {
  const { span, group, hasOffsets } = GRIDS[name];
  const { trials, widestFactor = 1 }: Search = SEARCHES[name];
  const [tops, bottoms] = [Float64Array.from(trials, ([top]) => top), Float64Array.from(trials, ([, low = 0]) => low)];
  const [groups, spans] = [span / group, values.length / span];
  const [codes, scales, offsets] = [new Uint8Array(values.length), new Float32Array(spans), new Float32Array(spans)];
  const [factors, offsetFactors] = [new Int8Array(spans * groups), new Int8Array(spans * groups)];
  const [steps, shifts] = [new Float64Array(groups), new Float64Array(groups)];
  const [least, most] = widestFactor < 0 ? [widestFactor, -widestFactor - 1] : [0, widestFactor];
  const factorBelow = (value: number, unit: number): number =>
    Math.max(least, Math.min(most - 1, unit === 0 ? 0 : Math.floor(value / unit)));
  const rounder = new GroupRounder(GRIDS[name]);
  for (let index = 0; index < spans; index++) {
    for (let own = 0; own < groups; own++) {
      rounder.take(values, index * span + own * group);
      for (let trial = 0; trial < tops.length; trial++) {
        if (hasOffsets) rounder.tryEndsAt(tops[trial] as number, bottoms[trial] as number);
        else rounder.tryPeakAt(tops[trial] as number);
      }
      steps[own] = rounder.step;
      shifts[own] = rounder.offset;
    }
    const scale = unitOf(steps, widestFactor);
    scales[index] = scale;
    if (groups === 1) {
      rounder.step = scale;
      rounder.writeCodes(codes, index * span);
      continue;
    }
    const unit = hasOffsets ? unitOf(shifts, widestFactor) : 0;
    offsets[index] = unit;
    for (let own = 0, at = index * groups; own < groups; own++, at++) {
      rounder.take(values, at * group);
      const below = factorBelow(steps[own] as number, scale);
      const shiftBelow = factorBelow(shifts[own] as number, unit);
      for (let corner = 0; corner < (hasOffsets ? 4 : 2); corner++) {
        const factor = below + (corner & 1);
        const offsetFactor = shiftBelow + (corner >> 1);
        if (!rounder.tryExactly(scale * factor, unit * offsetFactor)) continue;
        factors[at] = factor;
        offsetFactors[at] = offsetFactor;
      }
      rounder.writeCodes(codes, at * group);
    }
  }
  return { grid: name, codes, scales, ...(groups > 1 && { factors }), ...(hasOffsets && { offsets, offsetFactors }) };
}
