// What the work around the calibration is expected to take on this machine, and how the time is shared out.
import type { EarlyExitModel } from "@offramp/early-exit";
import type { Backend, WeightType } from "@offramp/kernels";
import type { Parameter, WeightSource } from "@offramp/transformer";
import { SPEED_SECONDS } from "./compare.js";
import { CALIBRATED_TYPES } from "./settings.js";
import { quickest } from "./timing.js";

export const MOST_REPORT_TOKENS = 4096;
/** The report drops a plain type before it goes below the `usual` tokens. */
const REPORT_TOKENS = { least: 256, usual: 1024 } as const;
const SAMPLE = { outputs: 256, rows: 32 } as const;
/** For attention, the norms, and matrices that unlike the sample are in no cache. */
const OVERHEAD = 1.4;

/** In seconds, for the whole model. */
export interface Costs {
  readonly reading: number;
  /** To int8, and to the narrower types, which search for their scales, and first read and measure the columns. */
  readonly rounding: { readonly int8: number; readonly narrow: number };
  /** For a token among many. */
  readonly token: { readonly unrounded: number; readonly rounded: number };
}

/** Times the kernels on some rows of one of the model's matrices. */
export async function measureCosts(ops: Backend, { backbone }: EarlyExitModel, source: WeightSource): Promise<Costs> {
  const weights = backbone.parameters.reduce((sum, { size }) => sum + size, 0);
  const matrix = backbone.parameters.find(({ role }) => role === "matrix") as Parameter;
  const readings: number[] = [];
  let values: Float32Array = new Float32Array();
  for (const _ of [0, 1, 2]) {
    const start = performance.now();
    ({ values } = (await source.rows(matrix)[Symbol.asyncIterator]().next()).value);
    readings.push((((performance.now() - start) / 1000) * weights) / values.length);
  }
  const inputs = matrix.shape[1] as number;
  const sample = values.subarray(0, SAMPLE.outputs * inputs);
  const input = ops.tensor(new Float32Array(SAMPLE.rows * inputs).fill(1), [SAMPLE.rows, inputs]);
  const costsOf = (type: WeightType): { rounding: number; token: number } => {
    const packed = ops.matrix({ type, inputs, outputs: sample.length / inputs });
    const rounding = quickest(() => packed.setRows(0, sample));
    const token = (OVERHEAD * quickest(() => packed.project(input, {}).dispose())) / SAMPLE.rows;
    packed.dispose();
    return { rounding: (rounding * weights) / sample.length, token: (token * weights) / sample.length };
  };
  const [fp32, int8, int4] = [costsOf("fp32"), costsOf("int8"), costsOf("int4")];
  input.dispose();
  const reading = Math.min(...readings);
  return {
    reading,
    rounding: { int8: int8.rounding, narrow: int4.rounding + 2 * reading },
    token: { unrounded: fp32.token, rounded: Math.max(int8.token, int4.token) },
  };
}

/** What the report takes with so many tokens and plain types. The calibrated model needs no rounding. */
function reportSeconds({ reading, rounding, token }: Costs, tokens: number, plainTypes: number): number {
  // Comparing two rows of logits takes about as long as making one.
  const each = reading + SPEED_SECONDS + tokens * 2 * token.rounded;
  return reading + tokens * token.unrounded + each + plainTypes * (each + rounding.narrow);
}

/** The most tokens that a report can have in `seconds`, and what it then takes. That is more if even the least will not fit. */
export function planReport(costs: Costs, seconds: number): { tokens: number; seconds: number } {
  for (let types: number = CALIBRATED_TYPES.length; ; types--) {
    const fixed = reportSeconds(costs, 0, types);
    const affordable = Math.floor((seconds - fixed) / (reportSeconds(costs, 1, types) - fixed));
    if (affordable < (types > 1 ? REPORT_TOKENS.usual : REPORT_TOKENS.least) && types > 0) continue;
    const tokens = Math.min(MOST_REPORT_TOKENS, Math.max(REPORT_TOKENS.least, affordable));
    return { tokens, seconds: reportSeconds(costs, tokens, types) };
  }
}
