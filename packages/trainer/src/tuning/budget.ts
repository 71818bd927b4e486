// How many sequences and steps a new run gets.
import { setImmediate } from "node:timers/promises";
import type { Precision } from "@offramp/kernels";
import type { Allowance, Examples } from "./examples.js";
import { FITTED_TOKENS } from "./fit.js";
import { completeTuning, type ShapedTuning } from "./resolve.js";
import { type Tuning, withTuner } from "./tuner.js";

/** The passes over the cached states that a given number of steps should come to. */
const USUAL_EPOCHS = 3;
/** More than this, and heads learn the text by heart. */
export const MOST_EPOCHS: number = 12;
/** Of the time that is left for training. The rest is for validating and saving. */
const SHARE_IN_STEPS = 0.9;
const TIMED_STEPS = 5;

export function allowanceOf({ minutes, states, training: { steps, batchSize, seqLength } }: ShapedTuning): Allowance {
  const endless = Number.POSITIVE_INFINITY;
  if (states?.sequences) return { sequences: states.sequences, seconds: endless };
  if (minutes && states) return { sequences: endless, seconds: 60 * minutes * states.timeShare };
  if (steps === 0) return { sequences: Math.ceil(FITTED_TOKENS / seqLength), seconds: endless };
  return { sequences: steps ? Math.ceil((steps * batchSize) / USUAL_EPOCHS) : endless, seconds: endless };
}

/** The median of a few steps, on heads that are then thrown away. */
function timeStep(
  sources: Tuning,
  examples: Examples,
  precision: Precision,
  signal: AbortSignal | undefined,
): Promise<number> {
  const config = completeTuning(sources.config, { precision, steps: TIMED_STEPS, sequences: examples.training });
  return withTuner(sources, { config, examples }, async (tuner) => {
    const seconds: number[] = [];
    for (let step = 1; step <= TIMED_STEPS; step++) {
      seconds.push((await tuner.step(step)).record.seconds);
      await setImmediate();
      signal?.throwIfAborted();
    }
    return seconds.sort((a, b) => a - b)[Math.floor(TIMED_STEPS / 2)] as number;
  });
}

export function stepsIn(epochs: number, sequences: number, { training }: ShapedTuning): number {
  return Math.ceil((epochs * sequences) / training.batchSize);
}

/** The steps that fit in what is left of `minutes`, which began at the time `startedAt`. */
export async function affordableSteps(
  sources: Tuning,
  examples: Examples,
  budget: { minutes: number; startedAt: number; precision: Precision; signal: AbortSignal | undefined },
): Promise<number> {
  const secondsEach = await timeStep(sources, examples, budget.precision, budget.signal);
  const seconds = 60 * budget.minutes;
  // On a slow machine the first states alone can overrun, and training must not be left with nothing.
  const left = Math.max(seconds - examples.earlierSeconds - (performance.now() - budget.startedAt) / 1000, seconds / 4);
  return Math.min(
    Math.ceil((SHARE_IN_STEPS * left) / secondsEach),
    stepsIn(MOST_EPOCHS, examples.training, sources.config),
  );
}
