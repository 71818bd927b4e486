// What the work around the calibration is expected to take on this machine, and how the time is shared out.
import type { Costs } from "@offramp/trainer/text";
import { SPEED_SECONDS } from "./compare.js";
import { CALIBRATED_TYPES } from "./settings.js";

export const MOST_REPORT_TOKENS = 4096;
/** The report drops a plain type before it goes below the `usual` tokens. */
const REPORT_TOKENS = { least: 256, usual: 1024 } as const;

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
