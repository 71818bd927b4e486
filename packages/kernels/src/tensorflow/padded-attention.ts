// Queries and cache entries are both read as matrices with a row for each head. One gather then picks rows, pads them
// and sorts them by key head, with no transpose. The query heads that share a key head are further rows of its product.
import type { Heads } from "../ops.js";
import type { PaddedBatch, PaddedPlan } from "../padded-plan.js";
import { MASKED } from "../tfjs/attention.js";
import { tf } from "../tfjs/library.js";
import type { PlannedAttention } from "../tfjs/primitives.js";
import type { RawOps } from "./raw-ops.js";

/** [segments, kvHeads, rows * group]: the head of the pass's queries. */
function queryHeads({ segments, rows, queries }: PaddedBatch, { heads, kvHeads }: Heads): Int32Array {
  const group = heads / kvHeads;
  const indices = new Int32Array(segments * heads * rows);
  for (let segment = 0, at = 0; segment < segments; segment++) {
    for (let first = 0; first < heads; first += group) {
      for (let row = segment * rows; row < (segment + 1) * rows; row++) {
        for (let head = first; head < first + group; head++) indices[at++] = (queries?.[row] ?? row) * heads + head;
      }
    }
  }
  return indices;
}

/** [segments, kvHeads, keys]: the head of the cache, where a token's start with its `first`. */
function cachedHeads({ segments, keys, places }: PaddedBatch, kvHeads: number, first: number): Int32Array {
  const indices = new Int32Array(segments * kvHeads * keys);
  for (let segment = 0, at = 0; segment < segments; segment++) {
    const own = places.subarray(segment * keys, (segment + 1) * keys);
    for (let head = first; head < first + kvHeads; head++) {
      for (const place of own) indices[at++] = place * 2 * kvHeads + head;
    }
  }
  return indices;
}

/** [segments, 1, rows * group, keys], to add to the scores. */
function maskOf({ segments, rows, keys, sight }: PaddedBatch, group: number): Float32Array {
  const mask = new Float32Array(segments * rows * group * keys).fill(-MASKED);
  for (let line = 0; line < segments * rows * group; line++) {
    const at = 3 * Math.floor(line / group);
    const [first, end, own] = [sight[at], sight[at + 1], sight[at + 2]] as [number, number, number];
    mask.fill(0, line * keys + first, line * keys + end);
    mask[line * keys + own] = 0;
  }
  return mask;
}

/** The ops of a layer depend on the number of batches, and not on what is in them. */
export function paddedAttention(
  raw: RawOps,
  { written, batches }: PaddedPlan,
  layout: Heads,
  keep: (tensor: tf.Tensor) => tf.Tensor,
): PlannedAttention {
  const { heads, kvHeads, headSize } = layout;
  const group = heads / kvHeads;
  // Where each head of the result is among those of the batches, end to end.
  const sources = new Int32Array(written.length * heads).fill(-1);
  let source = 0;
  const planned = batches.map((batch) => {
    const { segments, rows, keys } = batch;
    const chosen = queryHeads(batch, layout);
    for (const head of chosen) {
      if (sources[head] === -1) sources[head] = source;
      source++;
    }
    const byKeyHead = (indices: Int32Array, count: number): tf.Tensor =>
      keep(tf.tensor(indices, [segments, kvHeads, count]));
    return {
      queries: byKeyHead(chosen, rows * group),
      keys: byKeyHead(cachedHeads(batch, kvHeads, 0), keys),
      values: byKeyHead(cachedHeads(batch, kvHeads, kvHeads), keys),
      mask: keep(tf.tensor(maskOf(batch, group), [segments, 1, rows * group, keys])),
    };
  });
  const [order, axis] = [keep(tf.tensor1d(sources)), keep(tf.scalar(0, "int32"))];
  // Not `tf.gather`, which would read the indices back for every layer to check them. The plan has done that.
  const gather = (matrix: tf.Tensor, indices: tf.Tensor): tf.Tensor => raw.run("GatherV2", [matrix, indices, axis]);
  const byHead = (tensor: tf.Tensor): tf.Tensor => tf.reshape(tensor, [-1, headSize]);

  return (allQueries, entries) => {
    const [asking, cached] = [byHead(allQueries), byHead(entries)];
    const outputs = planned.map(({ queries, keys, values, mask }) =>
      tf.tidy(() => {
        const scores = tf.tidy(() =>
          tf.add(tf.matMul(gather(asking, queries), gather(cached, keys), false, true), mask),
        );
        return byHead(tf.matMul(tf.softmax(scores), gather(cached, values)));
      }),
    );
    return tf.reshape(gather(tf.concat(outputs), order), allQueries.shape);
  };
}
