import { InputError } from "@offramp/tokenizer";
import { requireSample } from "./batches.js";
import { formatCount } from "./errors.js";
import { keyedPermutation } from "./permutation.js";
import type { Span } from "./token-stream.js";

export interface SplitOptions {
  readonly sequenceLength: number;
  /** The share of the tokens to hold out, above 0 and below 1. It is raised to one sample if it comes to less. */
  readonly validationFraction: number;
  readonly seed: number;
}

/** More passages represent the data better, but each leaves a seam that one sample reads across. */
const MOST_PASSAGES = 64;
const LEAST_SAMPLES_A_PASSAGE = 8;

export function checkFraction(fraction: number): void {
  if (fraction > 0 && fraction < 1) return;
  throw new InputError(`The validation fraction must be above 0 and below 1, not ${fraction}. Or give --val-data.`);
}

/**
 * Divides the stream into equal parts, and holds out one passage at a seeded place in each. It works on tokens, not
 * documents, so one long document splits as well as many short ones.
 */
export function splitTokens(
  name: string,
  tokens: number,
  { sequenceLength, validationFraction, seed }: SplitOptions,
): { train: Span[]; validation: Span[] } {
  requireSample(`The data in ${name}`, tokens, sequenceLength);
  const sample = sequenceLength + 1;
  const heldOut = Math.max(Math.round(tokens * validationFraction), sample);
  if (tokens - heldOut < sample) {
    const lower = tokens >= 2 * sample ? "the validation fraction" : `--seq-length from ${sequenceLength}`;
    throw new InputError(
      `The data in ${name} is too short to split: it has ${formatCount(tokens)} tokens, validation takes ` +
        `${formatCount(heldOut)}, and the ${formatCount(tokens - heldOut)} left for training are less than one sample ` +
        `of ${formatCount(sample)}. Add text, lower ${lower}, or give --val-data.`,
    );
  }

  const passages = Math.min(Math.ceil(heldOut / (LEAST_SAMPLES_A_PASSAGE * sample)), MOST_PASSAGES);
  const share = (total: number, part: number): number =>
    Math.floor((total * (part + 1)) / passages) - Math.floor((total * part) / passages);
  const train: Span[] = [];
  const validation: Span[] = [];
  // Shuffled, so that a validation of only the first batches is not one of only the first files.
  const order = keyedPermutation(passages, ["passage order", seed]);
  for (let part = 0, start = 0; part < passages; part++) {
    const kept = share(tokens - heldOut, part);
    const length = share(heldOut, part);
    const before = keyedPermutation(kept + 1, ["passage", seed, part])(0);
    train.push({ start, length: before }, { start: start + before + length, length: kept - before });
    validation[order(part)] = { start: start + before, length };
    start += kept + length;
  }
  return { train, validation };
}
