import type { Head } from "@offramp/early-exit";
import type { TensorRow } from "@offramp/kernels";
import type { Passes } from "../passes.js";
import { draftsUpTo, type Row } from "../row.js";
import type { WritingSequence } from "../writing.js";

/** How many tokens a head offers for a position. */
export const CANDIDATES: number = 4;

export interface Candidate {
  readonly id: number;
  /** The head's, at the request's temperature, or at 1 if it is greedy. */
  readonly probability: number;
}

/** Some of the tokens: the id at each place in a row of their logits, and the reverse. */
interface Subset {
  readonly ids: Int32Array;
  readonly places: ReadonlyMap<number, number>;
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
 * For each sequence, the head's first choices after its newest row, under the noise that the full model will use; none if
 * its output is not a number. `features` are the head's, of those rows.
 */
export function candidatesOf(
  passes: Passes,
  head: Head,
  sequences: readonly WritingSequence[],
  features: readonly TensorRow[],
): Candidate[][] {
  const subset = head.vocabulary && subsetOf(head.vocabulary);
  const requests = sequences.map(({ sampler, isGreedy, settings, rows }) => {
    const row = rows.at(-1) as Row;
    const sampling = sampler.samplingAt(row.position + 1, draftsUpTo(row), subset?.places);
    return { softmaxTemperature: isGreedy ? 1 : settings.temperature, sampling };
  });
  const candidates: Candidate[][] = [];
  passes.logits({ head, reduced: true, ids: subset?.ids, draws: CANDIDATES }, features, requests, (logits, at) => {
    const [normaliser, temperature] = [logits.logSumExp(), requests[at]?.softmaxTemperature as number];
    candidates[at] = (Number.isFinite(normaliser) ? logits.draws() : []).map(({ place, logit }) => ({
      id: subset?.ids[place] ?? place,
      probability: Math.exp(logit / temperature - normaliser),
    }));
  });
  return candidates;
}
