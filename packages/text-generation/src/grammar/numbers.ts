// Numbers between two bounds, by comparing their digits.
import type { Term, Terms } from "./terms.js";

/** On each side of the point, unless a bound has more. A model could otherwise write digits for ever. */
const MOST_DIGITS = 20;
/** Of "multipleOf", which takes a rule for each remainder. */
export const LARGEST_STEP: number = 100;
const ZERO = "0".charCodeAt(0);

/** Both are included, and may be infinite. */
export interface Bounds {
  readonly least: number;
  readonly most: number;
}

/** The next double upwards. A bound that is moved by one still holds once the digits have been rounded to a double. */
export function nextAbove(value: number): number {
  if (value === 0) return Number.MIN_VALUE;
  const bits = new BigInt64Array(Float64Array.of(value).buffer);
  bits[0] = (bits[0] as bigint) + BigInt(Math.sign(value));
  return new Float64Array(bits.buffer)[0] as number;
}

/** The digits of a number's size before its point, and those after it. */
function digitsOf(value: number): [whole: string, fraction: string] {
  const [mantissa = "", exponent] = Math.abs(value).toExponential().split("e");
  const [digits, point] = [mantissa.replace(".", ""), Number(exponent) + 1];
  if (point <= 0) return ["0", "0".repeat(-point) + digits];
  return [digits.slice(0, point).padEnd(point, "0"), digits.slice(point)];
}

/** Among numbers with no sign, exponent or leading zero: those above `bound` or, with `orEqual`, not below it. */
function above(terms: Terms, bound: number, orEqual: boolean): Term {
  const [whole, fraction] = digitsOf(bound);
  const digitsFrom = (least: number): Term => terms.symbols(ZERO + least, ZERO + 9);
  const atLeast = (count: number): Term => terms.sequence(terms.repeat(digitsFrom(0), count, count), terms.anything);
  const compare = (digits: string, ifEqual: Term, areWhole: boolean): Term =>
    [...digits].reduceRight((rest, digit, at) => {
      const larger = terms.sequence(digitsFrom(Number(digit) + 1), atLeast(areWhole ? digits.length - at - 1 : 0));
      return terms.anyOf([larger, terms.sequence(digit, rest)]);
    }, ifEqual);
  const notAllZeros = terms.sequence(terms.repeat(terms.text("0")), digitsFrom(1), terms.anything);
  const afterWhole = terms.sequence(".", compare(fraction, orEqual ? terms.anything : notAllZeros, false));
  return terms.anyOf([
    atLeast(whole.length + 1),
    compare(whole, orEqual && !fraction ? terms.anything : afterWhole, true),
  ]);
}

export function numberTerm(terms: Terms, { least, most }: Bounds, isInteger: boolean): Term {
  const finite = [least, most].filter(Number.isFinite);
  const lengths = finite.filter((bound) => Math.abs(bound) > Number.MIN_VALUE).map(digitsOf);
  const longest = (side: 0 | 1): number => Math.max(MOST_DIGITS, ...lengths.map((digits) => digits[side].length));
  const digit = terms.symbols(ZERO, ZERO + 9);
  const leading = terms.symbols(ZERO + 1, ZERO + 9);
  const whole = terms.anyOf([terms.text("0"), terms.sequence(leading, terms.repeat(digit, 0, longest(0) - 1))]);
  const fraction = terms.optional(terms.sequence(".", terms.repeat(digit, 1, longest(1))));
  const size = isInteger ? whole : terms.sequence(whole, fraction);
  if (finite.length === 0 && !isInteger) {
    const either = (...texts: string[]): Term => terms.anyOf(texts.map((text) => terms.text(text)));
    const exponent = terms.sequence(either("e", "E"), either("", "+", "-"), terms.repeat(digit, 1, 2));
    return terms.sequence(either("", "-"), size, terms.optional(exponent));
  }
  const between = (low: number, high: number, lowIsIn: boolean): Term =>
    low > high || low === Number.POSITIVE_INFINITY
      ? terms.nothing
      : terms.allOf([
          size,
          above(terms, low, lowIsIn),
          Number.isFinite(high) ? terms.not(above(terms, high, false)) : terms.anything,
        ]);
  const negative = between(Math.max(0, -most), -least, most < 0);
  return terms.anyOf([between(Math.max(0, least), most, true), terms.sequence("-", negative)]);
}

/** Digits, after any sign, that leave no remainder. */
function divisibleBy(terms: Terms, step: number): Term {
  const after = Array.from({ length: step }, () => Object.assign(terms.rule(), { isLive: true }));
  for (const [remainder, rule] of after.entries()) {
    const ways = Array.from({ length: 10 }, (_, digit) => {
      const next = after[(10 * remainder + digit) % step] as Term;
      return terms.sequence(terms.symbols(ZERO + digit), next === after[0] ? terms.optional(next) : next);
    });
    rule.parts = [terms.anyOf(ways)];
  }
  return terms.sequence(terms.optional(terms.text("-")), after[0] as Term);
}

/** The steps are whole. Past the safe integers, a multiple would be rounded to a double that may be none. */
export function multiplesTerm(terms: Terms, { least, most }: Bounds, steps: readonly number[]): Term {
  const divisors = [...new Set(steps)].filter((step) => step > 1);
  const limit = divisors.length > 0 ? Number.MAX_SAFE_INTEGER : Number.POSITIVE_INFINITY;
  const whole = numberTerm(terms, { least: Math.max(least, -limit), most: Math.min(most, limit) }, true);
  return terms.allOf([whole, ...divisors.map((step) => divisibleBy(terms, step))]);
}
