// The exit rule, replayed on recorded predictions: the first head whose confidence reaches the threshold emits.
import type { Outcome } from "@offramp/report";

export interface Prediction {
  /** The head's place among the heads. */
  readonly head: number;
  readonly confidence: number;
  /** Whether its top token is not the full model's. */
  readonly differs: boolean;
}

/** For each token, the predictions of the heads that may emit, from shallow to deep. */
export type Predictions = readonly (readonly Prediction[])[];

export function outcomeAt(predictions: Predictions, heads: number, threshold: number): Outcome {
  const emitted = predictions.flatMap((token) => token.find(({ confidence }) => confidence >= threshold) ?? []);
  const share = (counts: (prediction: Prediction) => boolean): number =>
    emitted.filter(counts).length / predictions.length;
  return {
    threshold,
    disagreement: share(({ differs }) => differs),
    emitted: Array.from({ length: heads }, (_, index) => share(({ head }) => head === index)),
  };
}

/** By threshold: how many more tokens differ at it than just above it. */
function changesOf(predictions: Predictions): Map<number, number> {
  const changes: Map<number, number> = new Map();
  const add = (threshold: number, count: number): void =>
    void changes.set(threshold, (changes.get(threshold) ?? 0) + count);
  for (const token of predictions) {
    // A head emits from its own confidence down to that of the most confident head before it.
    let before: number | undefined;
    for (const { confidence, differs } of token) {
      if (!(confidence > (before ?? -1))) continue;
      add(confidence, Number(differs));
      if (before !== undefined) add(before, -Number(differs));
      before = confidence;
    }
  }
  return changes;
}

/**
 * The lowest recorded confidence at which at most `share` of the tokens differ or, if there is none, a threshold above
 * them all. It tries each, because a lower threshold can also hand a token to a shallower head that gets it right.
 */
export function lowestThreshold(predictions: Predictions, share: number): number {
  const changes = [...changesOf(predictions)].sort(([one], [other]) => other - one);
  let lowest = (changes[0]?.[0] ?? 1) + 1e-6;
  let differing = 0;
  for (const [threshold, change] of changes) {
    differing += change;
    if (differing / predictions.length <= share) lowest = threshold;
  }
  return lowest;
}
