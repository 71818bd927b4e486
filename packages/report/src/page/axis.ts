// Not d3-scale, whose logarithmic ticks are too many for a small chart, and which brings five other packages.

const TARGET_INTERVALS: number = 5;
/** Fewer across than up, because labels are wider than they are tall. */
const TARGET_COUNT_INTERVALS: number = 4;
/** Beyond this ratio of the largest value to the smallest, a linear axis flattens all but the peaks. */
const LOGARITHMIC_RATIO: number = 30;

export interface Axis {
  readonly logarithmic: boolean;
  readonly ticks: readonly { readonly value: number; readonly label: string }[];
  /** From 0 at the axis's low end to 1 at its high end. */
  place(value: number): number;
}

/** From 0 to exactly `last`, with ticks on whole numbers. */
export function countAxis(last: number): Axis {
  const end = Math.max(last, 1);
  const interval = Math.max(1, roundInterval(end / TARGET_COUNT_INTERVALS));
  return { logarithmic: false, ticks: linearTicks(0, Math.floor(end / interval), interval), place: (x) => x / end };
}

/** Covers `low` to `high`, and starts and ends on round numbers. */
export function valueAxis(low: number, high: number): Axis {
  return low > 0 && high / low > LOGARITHMIC_RATIO ? logarithmicAxis(low, high) : linearAxis(low, high);
}

function linearAxis(low: number, high: number): Axis {
  // Values that are all but constant are drawn as constant, not as magnified rounding noise.
  const isFlat = high - low <= 1e-3 * Math.abs(high);
  const margin = isFlat ? Math.abs(high) / 10 || 1 : 0;
  const [from, to] = [low === 0 ? 0 : low - margin, high + margin];
  const interval = roundInterval((to - from) / TARGET_INTERVALS);
  // The tolerance keeps a rounding error from adding an empty interval.
  const [first, last] = [Math.floor(from / interval + 1e-9), Math.ceil(to / interval - 1e-9)];
  return {
    logarithmic: false,
    ticks: linearTicks(first, last, interval),
    place: (y) => (y / interval - first) / (last - first),
  };
}

function logarithmicAxis(low: number, high: number): Axis {
  const [bottom, top] = [Math.log10(low), Math.log10(high)];
  // Ticks are half a decade apart (1, 3, 10) over a short range, and whole decades over a long one.
  const stride = top - bottom <= 3 ? 0.5 : Math.ceil((top - bottom) / TARGET_INTERVALS);
  const valueAt = (index: number): number => {
    const exponent = index * stride;
    return Number(`${Number.isInteger(exponent) ? 1 : 3}e${Math.floor(exponent)}`);
  };
  let last = Math.ceil(top / stride);
  if (valueAt(last) < high) last++;
  const values = range(Math.floor(bottom / stride), last).map(valueAt);
  const [start, end] = [Math.log10(values[0] as number), Math.log10(valueAt(last))];
  return {
    logarithmic: true,
    ticks: values.map((value) => ({ value, label: tickLabel(value, value) })),
    place: (y) => (Math.log10(y) - start) / (end - start),
  };
}

/** The multiples of `interval`, from `first` times it to `last` times it. */
function linearTicks(first: number, last: number, interval: number): Axis["ticks"] {
  const largest = interval * Math.max(-first, last);
  return range(first, last).map((index) => ({ value: index * interval, label: tickLabel(index * interval, largest) }));
}

/** The nearest of 1, 2 and 5 times a power of ten. */
function roundInterval(interval: number): number {
  const power = 10 ** Math.floor(Math.log10(interval));
  const leading = interval / power;
  return power * (leading < 1.5 ? 1 : leading < 3 ? 2 : leading < 7 ? 5 : 10);
}

/** `largest` picks the notation, so that the labels of an axis share one. */
function tickLabel(value: number, largest: number): string {
  const tidy = (number: number): number => Number(number.toPrecision(10));
  if (value === 0) return "0";
  if (largest < 0.01 || largest >= 1e9) return tidy(value).toExponential().replace("+", "");
  if (largest >= 1e6) return `${tidy(value / 1e6)}M`;
  return largest >= 1e4 ? `${tidy(value / 1e3)}k` : String(tidy(value));
}

function range(first: number, last: number): number[] {
  return Array.from({ length: last - first + 1 }, (_, index) => first + index);
}
