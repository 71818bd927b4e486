import type { Heads } from "../ops.js";
import type { PaddedPlan } from "../padded-plan.js";
import { tf } from "../tfjs/library.js";
import type { PlannedAttention } from "../tfjs/primitives.js";

/** For each row of the pass, the places in the cache that it sees. A padding row only repeats another. */
function sightsOf({ batches }: PaddedPlan): Map<number, readonly number[]> {
  const sights: Map<number, readonly number[]> = new Map();
  for (const { segments, rows, keys, queries, places, sight } of batches) {
    for (let at = 0; at < segments * rows; at++) {
      const [first, end, own] = [...sight.subarray(3 * at, 3 * at + 3)] as [number, number, number];
      const history = places.subarray(Math.floor(at / rows) * keys);
      sights.set(queries?.[at] ?? at, [...history.subarray(first, end), history[own] as number]);
    }
  }
  return sights;
}

/**
 * Each row sums over just the keys that it sees, in order. A stock product sums in blocks, so its last bits would move
 * with the padding, and a masked NaN would still spoil it.
 */
export function loopedAttention(plan: PaddedPlan, { heads, kvHeads, headSize }: Heads): PlannedAttention {
  const sights = sightsOf(plan);
  const width = 2 * kvHeads * headSize;
  return (allQueries, entries) => {
    const [queries, cached] = [allQueries.dataSync<"float32">(), entries.dataSync<"float32">()];
    const output = new Float32Array(queries.length);
    for (const [row, places] of sights) {
      for (let head = 0; head < heads; head++) {
        const query = (row * heads + head) * headSize;
        const key = Math.floor((head * kvHeads) / heads) * headSize;
        const scores = places.map((place) => {
          let score = 0;
          for (let at = 0; at < headSize; at++)
            score += (queries[query + at] as number) * (cached[place * width + key + at] as number);
          return score;
        });
        const largest = scores.reduce((most, score) => Math.max(most, score));
        const weights = scores.map((score) => Math.exp(score - largest));
        const total = weights.reduce((sum, weight) => sum + weight);
        for (let at = 0; at < headSize; at++) {
          const value = width / 2 + key + at;
          const weighted = places.reduce(
            (sum, place, seen) => sum + (weights[seen] as number) * (cached[place * width + value] as number),
            0,
          );
          output[query + at] = weighted / total;
        }
      }
    }
    return tf.tensor(output, allQueries.shape);
  };
}
