import type { Head } from "@offramp/early-exit";
import type { Logits } from "@offramp/kernels";
import type { Subset } from "../sampling.js";
import type { WritingSequence } from "../writing.js";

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
 * number. `logits` are those of its reduced vocabulary.
 */
export function candidatesOf(
  { sampler, isGreedy, settings }: WritingSequence,
  head: Head,
  logits: Logits,
  position: number,
): Candidate[] {
  const temperature = isGreedy ? 1 : settings.temperature;
  const normaliser = logits.logSumExp(temperature, -Infinity);
  if (!Number.isFinite(normaliser)) return [];
  const subset = head.vocabulary && subsetOf(head.vocabulary);
  const chosen: number[] = [];
  return Array.from({ length: Math.min(CANDIDATES, logits.length) }, () => {
    const place = sampler.sample(logits, position, subset, chosen);
    const probability = Math.exp(logits.at(place) / temperature - normaliser);
    chosen.push(place);
    return { id: subset?.ids[place] ?? place, probability };
  });
}
