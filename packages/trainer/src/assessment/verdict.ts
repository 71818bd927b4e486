// Whether a mode's timings show that it pays, that it does not, or neither.
import { LEAST_PAYING_SPEED_UP } from "@offramp/report";

/** Student's t for one-sided 95% confidence, by degrees of freedom from 1. The last is also safe for any more. */
const STUDENT_T: readonly number[] = [6.314, 2.92, 2.353, 2.132, 2.015, 1.943, 1.895, 1.86, 1.833, 1.812];
/** The same for two-sided 95%. */
const TWO_SIDED_T: readonly number[] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228];

/** The mean of the logarithms of some speed-ups, and how far the true one may be from it. */
function logMeanOf(each: readonly number[], quantiles: readonly number[]): { mean: number; margin: number } {
  const logs = each.map(Math.log);
  const count = logs.length;
  const mean = logs.reduce((sum, log) => sum + log, 0) / count;
  const variance = logs.reduce((sum, log) => sum + (log - mean) ** 2, 0) / (count - 1);
  return {
    mean,
    margin: (quantiles[Math.min(count - 1, quantiles.length) - 1] as number) * Math.sqrt(variance / count),
  };
}

/**
 * A paired t-test on the logarithms of `each`, the speed-ups on each prompt. A mode pays if its `overall` speed-up is
 * worth having and it is surely faster. It does not if it surely gains too little. Otherwise this gives null.
 */
export function verdictOf(overall: number, each: readonly number[]): boolean | null {
  const { mean, margin } = logMeanOf(each, STUDENT_T);
  if (overall >= LEAST_PAYING_SPEED_UP) return mean - margin > 0 ? true : null;
  return mean + margin < Math.log(LEAST_PAYING_SPEED_UP) ? false : null;
}

/** A 95% confidence interval around the `overall` speed-up, for many more such prompts. */
export function rangeOf(overall: number, each: readonly number[]): [number, number] {
  const factor = Math.exp(logMeanOf(each, TWO_SIDED_T).margin);
  return [overall / factor, overall * factor];
}
