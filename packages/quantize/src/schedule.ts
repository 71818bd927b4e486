import { formatCount } from "@offramp/base";
import { type Costs, tooShort, wholeMinutes } from "@offramp/trainer/text";
import { planReport } from "./budget.js";
import type { QuantizeConfig } from "./settings.js";

const REPORT_SHARE = 0.1;
/** Is left unplanned, since every cost is an estimate. */
const SPARE_SHARE = 0.04;
/** With fewer, calibrating would not be worth its fixed cost. */
const LEAST_TOKENS = 512;

/** Shares a job's minutes out between its text, the calibration and the report. */
export class Schedule {
  readonly #report: ReturnType<typeof planReport>;
  readonly #limit: number;

  constructor(
    private readonly config: Pick<QuantizeConfig, "minutes" | "tokens" | "data">,
    readonly costs: Costs,
    private readonly calibration: { readonly fixed: number; readonly perToken: number },
    /** The seconds that the job has taken. */
    readonly spent: () => number,
  ) {
    this.#report = planReport(costs, 60 * config.minutes * REPORT_SHARE);
    this.#limit = 60 * config.minutes * (1 - SPARE_SHARE);
  }

  get reportTokens(): number {
    return this.#report.tokens;
  }

  secondsLeft(): number {
    return this.#limit - this.spent();
  }

  /** Until the calibration should end. Putting the model's file together takes about as long as reading the source. */
  secondsToCalibrate(): number {
    return this.secondsLeft() - this.#report.seconds - this.costs.reading;
  }

  /** How many tokens there is time to calibrate on, if so many are `ready` and each further one takes `secondsEach` to get. */
  tokens(ready: number = 0, secondsEach: number = 0): number {
    const { fixed, perToken } = this.calibration;
    return ready + (this.secondsToCalibrate() - fixed - ready * perToken) / (perToken + secondsEach);
  }

  /** The tokens that a new job can expect. It refuses one that would be too short, and names the minutes that would do. */
  expectTokens(): number {
    const { costs, config } = this;
    const secondsEach = config.data ? 0 : costs.token.rounded;
    const preparing = config.data ? 0 : costs.reading + costs.rounding.int8 + this.reportTokens * secondsEach;
    const perToken = this.calibration.perToken + secondsEach;
    const tokens = Math.min(config.tokens, Math.floor(this.tokens(0, secondsEach) - preparing / perToken));
    const least = Math.min(LEAST_TOKENS, config.tokens);
    if (tokens >= least) return tokens;
    // A longer job has a longer report too.
    const secondsFor = (wanted: number): number =>
      60 * config.minutes + ((wanted - tokens) * perToken) / (1 - SPARE_SHARE - 2 * REPORT_SHARE);
    const better = `, or ${wholeMinutes(secondsFor(32 * least))} to calibrate on ${formatCount(32 * least)} tokens`;
    throw tooShort(config.minutes, secondsFor(least), better);
  }
}
