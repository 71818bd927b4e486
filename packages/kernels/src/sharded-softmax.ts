// A softmax whose logits lie on several ranks. They never move: each rank sends four numbers for a row.
import type { LossSettings, VocabularyShard } from "./ops.js";

/** A shard's largest logit, its sum of exp(logit - largest), the target's logit or 0, and the largest's place. */
export const SUMMARY_NUMBERS = 4;

export interface MergedSoftmax {
  readonly losses: Float32Array;
  readonly topTokens: Int32Array;
  /** [rows, 2]: the logits' gradient is the shard's exp(logit - largest) times the first, less the second at the target. */
  readonly factors: Float32Array;
}

/** Each target's place in a shard of `vocabulary` rows, or -1. */
export function targetsIn({ firstId }: VocabularyShard, vocabulary: number, targets: Int32Array): Int32Array {
  return targets.map((id) => (id >= firstId && id < firstId + vocabulary ? id - firstId : -1));
}

/** `summaries` is this shard's, [rows, SUMMARY_NUMBERS], and is overwritten. */
export function mergeSoftmax(
  shard: VocabularyShard,
  summaries: Float32Array,
  targets: Int32Array,
  { scale, temperature, weightByConfidence }: LossSettings = { scale: 0, temperature: 1, weightByConfidence: false },
): MergedSoftmax {
  const rows = targets.length;
  // Exact up to 2^24, which no vocabulary reaches.
  for (let at = 3; at < summaries.length; at += SUMMARY_NUMBERS) (summaries[at] as number) += shard.firstId;
  const shards = shard.gather(summaries);
  const merged = {
    losses: new Float32Array(rows),
    topTokens: new Int32Array(rows),
    factors: new Float32Array(2 * rows),
  };
  for (let row = 0; row < rows; row++) {
    const number = (summary: Float32Array, which: number): number => summary[SUMMARY_NUMBERS * row + which] as number;
    const best = shards.reduce((first, other) => (number(other, 0) > number(first, 0) ? other : first));
    const weightOf = (summary: Float32Array): number => Math.exp(number(summary, 0) - number(best, 0));
    merged.topTokens[row] = number(best, 3);
    if ((targets[row] as number) < 0) continue;
    const total = shards.reduce((sum, summary) => sum + weightOf(summary) * number(summary, 1), 0);
    const targetLogit = shards.reduce((sum, summary) => sum + number(summary, 2), 0);
    // The top probability is 1 / total.
    const weight = scale / temperature / (weightByConfidence ? total : 1);
    merged.losses[row] = Math.log(total) + number(best, 0) - targetLogit;
    merged.factors[2 * row] = (weight * weightOf(summaries)) / total;
    merged.factors[2 * row + 1] = weight;
  }
  return merged;
}
