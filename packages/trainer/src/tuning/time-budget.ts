// How a run's minutes are shared out, from loading the model to writing the report.

import { chooseBackend, openBackend } from "@offramp/kernels";
import { type Costs, measureCosts, secondsSince, tooShort } from "../costs.js";
import { heldOutCount, type Sources } from "./maker.js";
import { VALIDATIONS } from "./schedule.js";
import type { Allowance } from "./sequences.js";

/** Is left unplanned, since every cost is an estimate. */
const SPARE_SHARE = 0.03;
/** Of the minutes, the most that is set aside for calibrating. It also gets whatever training leaves. */
const CALIBRATION_SHARE = 0.03;
/** Of the time for training: the most that goes on validating and saving, and what the loop takes beside its steps. */
const VALIDATION_SHARE = 0.12;
const LOOP_SHARE = 0.05;
/** Of the minutes, what training gets even if making the states has overrun. */
const LEAST_TRAINING_SHARE = 0.05;
/** Of further minutes. A longer job also holds out more text, and takes longer over its report. */
const USABLE_SHARE = 0.6;
/** With fewer tokens to train on, a drafter would not pay. */
const LEAST_TOKENS = 1024;
/** To start a generator and write the report, however small the model. */
const FIXED_SECONDS = 1.5;
/** One reply in each mode takes about as long as so many tokens among many. */
const LEAST_TIMING_TOKENS = 400;
/** A checkpoint has three floats for each weight, which are hashed and synced. */
const SAVED_WEIGHTS_A_SECOND = 1.5e7;

/** Only the native backend can be timed before the model is loaded. On the others, a small first round is the measure. */
const UNKNOWN: Costs = { reading: 0, rounding: { int8: 0, narrow: 0 }, token: { unrounded: 0, rounded: 0 } };

/** In seconds, on heads that are then thrown away. */
export interface Trial {
  readonly starting: number;
  readonly step: number;
  /** Of one sequence, over the whole vocabulary. */
  readonly scoring: number;
}

export class TimeBudget {
  #earlierSeconds: number = 0;

  constructor(
    private readonly sources: Sources,
    private readonly minutes: number,
    private readonly costs: Costs,
    /** The seconds that this attempt has taken. */
    private readonly spent: () => number,
  ) {}

  /** For a job that began at `start`. */
  static async open(sources: Sources, minutes: number, start: number): Promise<TimeBudget> {
    const { backend, model, base } = sources;
    const isNative = (await chooseBackend(backend)) === "native";
    const costs = isNative ? await measureCosts(await openBackend(backend), model, base) : UNKNOWN;
    return new TimeBudget(sources, minutes, costs, () => secondsSince(start));
  }

  /** Counts the time that an interrupted attempt took. */
  addEarlier(seconds: number): void {
    this.#earlierSeconds += seconds;
  }

  secondsLeft(): number {
    return 60 * this.minutes * (1 - SPARE_SHARE) - this.spent() - this.#earlierSeconds;
  }

  /** The first load for decoding rounds the weights. Later ones find them in the cache. */
  get #firstLoad(): number {
    return this.costs.reading + this.costs.rounding.narrow;
  }

  /** For calibration and timing, each of which loads the model. */
  get #closing(): number {
    const { config, data } = this.sources;
    const { reading, token } = this.costs;
    const { tokens, measureSeconds } = config.calibration;
    const calibrating = 2 * Math.min(tokens, config.valTokens) * token.rounded;
    const timing = measureSeconds && Math.max(measureSeconds, LEAST_TIMING_TOKENS * token.rounded);
    const loading = (data?.text ? this.#firstLoad : 0) + reading;
    return FIXED_SECONDS + loading + Math.min(calibrating, 60 * this.minutes * CALIBRATION_SHARE) + timing;
  }

  /** What is expected of one sequence's states. */
  get #sequenceSeconds(): number {
    const { config, data, model } = this.sources;
    const { token } = this.costs;
    if (data?.text) return config.training.seqLength * token.unrounded;
    const lengths = data?.prompts?.train.lengths ?? new Uint32Array();
    const total = lengths.reduce((sum, length) => sum + Math.min(length, model.config.maxPositions), 0);
    const meanPrompt = total / Math.max(1, lengths.length);
    return (config.training.seqLength + meanPrompt) * token.rounded;
  }

  /** Refuses a job that would be too short, and names the minutes that would do. */
  checkIsEnough(): void {
    const { states, training } = this.sources.config;
    const sequences = heldOutCount(this.sources) + (states?.sequences ?? Math.ceil(LEAST_TOKENS / training.seqLength));
    const making = (this.sources.data?.text ? this.costs.reading : this.#firstLoad) + sequences * this.#sequenceSeconds;
    const share = states && !states.sequences ? states.timeShare : 1 - 2 * LEAST_TRAINING_SHARE;
    const lacking = making / share + this.#closing - this.secondsLeft();
    if (lacking > 0) throw tooShort(this.minutes, 60 * this.minutes + lacking / USABLE_SHARE);
  }

  forStates(): Allowance {
    const seconds = (this.sources.config.states?.timeShare ?? 0) * (this.secondsLeft() - this.#closing);
    return { seconds, secondsEach: this.#sequenceSeconds };
  }

  /** The steps and validations that there is time for, if a validation scores so many sequences. */
  forTraining(
    { starting, step, scoring }: Trial,
    scored: number,
    mostSteps: number,
  ): { steps: number; valEvery: number } {
    const { config, model } = this.sources;
    const saving = model.exitParameters.reduce((sum, { size }) => sum + size, 0) / SAVED_WEIGHTS_A_SECOND;
    const left = Math.max(
      this.secondsLeft() - this.#closing - starting - saving,
      60 * this.minutes * LEAST_TRAINING_SHARE,
    );
    // A checkpoint follows, once its weights have been tried on one more sequence.
    const validating = (scored + 1) * scoring + saving;
    const { valEvery } = config.logging;
    const validations = valEvery
      ? 1
      : Math.max(1, Math.min(VALIDATIONS, Math.floor((VALIDATION_SHARE * left) / validating)));
    const inSteps = Math.max((1 - LOOP_SHARE) * left - validations * validating, left / 2);
    const steps = Math.min(mostSteps, Math.ceil(inSteps / (step + (valEvery ? validating / valEvery : 0))));
    return { steps, valEvery: valEvery ?? Math.ceil(steps / validations) };
  }
}
