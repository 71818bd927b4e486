// How many steps a tuning run gets, and how often it validates.
import { type Beginning, rulesOf } from "../config/beginning.js";
import type { ShapedTuning, TuningConfig } from "./resolve.js";

/** More than this, and heads learn the text by heart. */
const MOST_EPOCHS = 12;

export const VALIDATIONS = 10;
/** A validation scores the whole vocabulary and a step does not, so one of all the held-out text costs about a hundred steps. */
const SCORED_SHARE = 0.25;
const LEAST_SCORED_TOKENS = 2048;

/** Each validation scores the same first `sequences` of the `heldOut`, so that their scores make a curve. */
export function validationSchedule(
  { training: { steps, seqLength: sequenceLength }, logging: { valEvery } }: TuningConfig,
  heldOut: number,
  beginning: Pick<Beginning, "dataRules">,
): { readonly every: number; readonly sequences: number } {
  if (rulesOf(beginning).validatesOnAll)
    return { every: valEvery ?? Math.max(100, Math.ceil(steps / 2)), sequences: heldOut };
  const wanted = Math.ceil(Math.max(SCORED_SHARE * heldOut, LEAST_SCORED_TOKENS / sequenceLength));
  return { every: valEvery ?? Math.max(1, Math.ceil(steps / VALIDATIONS)), sequences: Math.min(heldOut, wanted) };
}

export function mostUsefulSteps(sequences: number, { training }: ShapedTuning): number {
  return Math.ceil((MOST_EPOCHS * sequences) / training.batchSize);
}
