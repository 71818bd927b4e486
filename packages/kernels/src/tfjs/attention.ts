import type { Attention } from "../ops.js";
import { matrixShape } from "../tensor.js";
import { visibleKeys } from "../visible-keys.js";
import { dropper } from "./dropout.js";
import { tf } from "./library.js";
import type { Primitives } from "./primitives.js";

// Products here are batched over (sequence, key head). The query heads that share a key head are stacked as extra
// rows, so keys and values are never repeated, and the rows of scores fall in the order that dropout numbers them.

type Projections = [queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor];

/** Far enough below any score that its exponential is 0, and still finite when multiplied by a distance. */
export const MASKED: number = 1e30;

/** Of a few sequences. `ranges` is their part of `visibleKeys`. */
type Chunk = Attention & { readonly ranges: Int32Array | undefined };

const scaleOf = ({ scale, headSize }: Attention): number => scale ?? 1 / Math.sqrt(headSize);

export function attention(primitives: Primitives, qkv: tf.Tensor, settings: Attention): tf.Tensor {
  return inChunks(primitives, qkv, settings, (rowsOf, chunk) => {
    const [queries, keys, values] = unpack(rowsOf(qkv), chunk);
    const probabilities = maskedSoftmax(queries, keys, chunk);
    const drop = dropper(primitives, chunk.dropout, probabilities.shape);
    return toRows(tf.matMul(drop(probabilities), values), chunk.heads, chunk);
  });
}

/** Works the probabilities out again, so that nothing is kept from the forward pass. */
export function attentionBackward(
  primitives: Primitives,
  outputGradient: tf.Tensor,
  qkv: tf.Tensor,
  settings: Attention,
): tf.Tensor {
  const { heads, kvHeads } = settings;
  return inChunks(primitives, qkv, settings, (rowsOf, chunk) => {
    const [queries, keys, values] = unpack(rowsOf(qkv), chunk);
    const probabilities = maskedSoftmax(queries, keys, chunk);
    const kept = dropper(primitives, chunk.dropout, probabilities.shape)(probabilities);
    const gradient = toBatches(rowsOf(outputGradient), heads, chunk);

    // Softmax's backward pass is p g - p Σ p g, and dropout's factor on g can go on p instead.
    const weighted = tf.mul(kept, tf.matMul(gradient, values, false, true));
    const scoresGradient = tf.sub(weighted, tf.mul(probabilities, tf.sum(weighted, 2, true)));
    const scale = scaleOf(settings);
    return tf.concat(
      [
        toRows(tf.mul(tf.matMul(scoresGradient, keys), scale), heads, chunk),
        toRows(tf.mul(tf.matMul(scoresGradient, queries, true), scale), kvHeads, chunk),
        toRows(tf.matMul(kept, gradient, true), kvHeads, chunk),
      ],
      1,
    );
  });
}

/** Joins the results of `compute` on a few sequences at a time, which bounds the memory that scores take. */
function inChunks(
  primitives: Primitives,
  qkv: tf.Tensor,
  settings: Attention,
  compute: (rowsOf: (matrix: tf.Tensor) => tf.Tensor, chunk: Chunk) => tf.Tensor,
): tf.Tensor {
  const { heads, otherHeads = 0, sequenceLength, dropout } = settings;
  const [rows] = matrixShape(qkv);
  const ranges = visibleKeys(settings, rows);
  if (rows % sequenceLength !== 0) throw new RangeError(`${rows} rows are not whole sequences of ${sequenceLength}`);
  const fitting = Math.floor(primitives.scoresPerChunk / (heads * sequenceLength ** 2));
  // A chunk's rows of the mask must be consecutive.
  const step = sequenceLength * (dropout && otherHeads > 0 ? 1 : Math.max(1, fitting));
  const results: tf.Tensor[] = [];
  for (let first = 0; first < rows; first += step) {
    const chunk = {
      ...settings,
      ranges: ranges?.subarray(4 * first, 4 * (first + step)),
      dropout: dropout && { ...dropout, firstRow: dropout.firstRow + first * (heads + otherHeads) },
    };
    results.push(tf.tidy(() => compute((matrix) => tf.slice(matrix, first, Math.min(step, rows - first)), chunk)));
  }
  return tf.concat(results);
}

/** [batches, stacked queries, keys]. */
function maskedSoftmax(queries: tf.Tensor, keys: tf.Tensor, settings: Chunk): tf.Tensor {
  const { heads, sequenceLength: length, ranges } = settings;
  const scores = tf.matMul(tf.mul(queries, scaleOf(settings)), keys, false, true);
  if (ranges) {
    const bounds = tf.split(tf.tensor(Float32Array.from(ranges), [ranges.length / 4, 4]), 4, 1);
    const places = tf.range(0, length);
    const depthIn = (range: number): tf.Tensor => {
      const [first, end] = bounds.slice(2 * range) as [tf.Tensor, tf.Tensor];
      return tf.minimum(tf.sub(places, first), tf.sub(tf.sub(end, 1), places));
    };
    const outside = tf.minimum(tf.maximum(depthIn(0), depthIn(1)), 0);
    const area = length ** 2;
    const hidden = tf.add(tf.reshape(scores, [-1, heads, area]), tf.reshape(tf.mul(outside, MASKED), [-1, 1, area]));
    return tf.softmax(tf.reshape(hidden, scores.shape));
  }
  const queryPositions = tf.reshape(tf.range(0, length), [length, 1]);
  const penalties = tf.mul(tf.minimum(tf.sub(queryPositions, tf.range(0, length)), 0), MASKED);
  const masked = tf.add(tf.reshape(scores, [-1, length ** 2]), tf.reshape(penalties, [-1]));
  return tf.softmax(tf.reshape(masked, scores.shape));
}

function unpack(qkv: tf.Tensor, settings: Attention): Projections {
  const counts = [settings.heads, settings.kvHeads, settings.kvHeads];
  const widths = counts.map((count) => count * settings.headSize);
  return tf
    .split(qkv, widths, 1)
    .map((part, index) => toBatches(part, counts[index] as number, settings)) as Projections;
}

/** [sequences * length, count * headSize] to [sequences * kvHeads, count / kvHeads * length, headSize]. */
function toBatches(matrix: tf.Tensor, count: number, { kvHeads, headSize, sequenceLength }: Attention): tf.Tensor {
  const byHead = tf.transpose(tf.reshape(matrix, [-1, sequenceLength, count, headSize]), [0, 2, 1, 3]);
  return tf.reshape(byHead, [-1, (count / kvHeads) * sequenceLength, headSize]);
}

/** Undoes `toBatches`. */
function toRows(batches: tf.Tensor, count: number, { headSize, sequenceLength }: Attention): tf.Tensor {
  const byToken = tf.transpose(tf.reshape(batches, [-1, count, sequenceLength, headSize]), [0, 2, 1, 3]);
  return tf.reshape(byToken, [-1, count * headSize]);
}
