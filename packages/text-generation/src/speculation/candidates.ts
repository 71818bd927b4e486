import type { SamplingOps } from "@offramp/kernels";
import type { DecodingHead } from "../model.js";
import { NEVER, type Subset } from "../sampling.js";
import type { Sequence } from "../sequence.js";

/** How many tokens a head offers for a position. */
export const CANDIDATES: number = 4;

export interface Candidate {
  readonly id: number;
  /** The head's, at the request's temperature, or at 1 if it is greedy. */
  readonly probability: number;
}

const subsets: WeakMap<readonly number[], Subset> = new WeakMap();

function subsetOf(vocabulary: readonly number[]): Subset {
  const subset = subsets.get(vocabulary) ?? {
    ids: Int32Array.from(vocabulary),
    places: new Map(vocabulary.map((id, place) => [id, place])),
  };
  subsets.set(vocabulary, subset);
  return subset;
}

/**
 * The head's first choices for `position`, under the noise that the full model will use; none if its output is not a
 * number. `logits` are those of its reduced vocabulary, and are overwritten.
 */
export function candidatesOf(
  ops: SamplingOps,
  { sampler, isGreedy, settings }: Sequence,
  head: DecodingHead,
  logits: Float32Array,
  position: number,
): Candidate[] {
  const temperature = isGreedy ? 1 : settings.temperature;
  const normaliser = ops.logSumExp(logits, temperature, -Infinity);
  if (!Number.isFinite(normaliser)) return [];
  const subset = head.vocabulary && subsetOf(head.vocabulary);
  return Array.from({ length: Math.min(CANDIDATES, logits.length) }, () => {
    const place = sampler.sample(logits, position, subset);
    const probability = Math.exp((logits[place] as number) / temperature - normaliser);
    logits[place] = NEVER;
    return { id: subset?.ids[place] ?? place, probability };
  });
}
