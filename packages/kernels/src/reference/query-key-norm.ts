import type { Heads, Norm, QueryKeyNorm } from "../ops.js";
import { tf } from "../tfjs.js";
import { norm, normBackward } from "./norm.js";
import { matrixShape } from "./primitives.js";

type Parts = [queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor];

/** Each part has a row for every head of every token, [rows * its heads, headSize]. */
function unpack(qkv: tf.Tensor, { heads, kvHeads, headSize }: Heads): Parts {
  const widths = [heads, kvHeads, kvHeads].map((count) => count * headSize);
  return tf.split(qkv, widths, 1).map((part) => tf.reshape(part, [-1, headSize])) as Parts;
}

function pack(parts: Parts, like: tf.Tensor): tf.Tensor {
  const [rows] = matrixShape(like);
  return tf.concat(
    parts.map((part) => tf.reshape(part, [rows, -1])),
    1,
  );
}

function normOf(layer: QueryKeyNorm, part: "query" | "key"): Norm {
  return { kind: "rms", epsilon: layer.epsilon, gain: layer[part] };
}

export function queryKeyNorm(qkv: tf.Tensor, layer: QueryKeyNorm, heads: Heads): tf.Tensor {
  const [queries, keys, values] = unpack(qkv, heads);
  return pack([norm(queries, normOf(layer, "query")), norm(keys, normOf(layer, "key")), values], qkv);
}

export function queryKeyNormBackward(
  gradient: tf.Tensor,
  qkv: tf.Tensor,
  layer: QueryKeyNorm,
  heads: Heads,
): tf.Tensor {
  const [queries, keys] = unpack(qkv, heads);
  const [ofQueries, ofKeys, ofValues] = unpack(gradient, heads);
  const queriesGradient = normBackward(ofQueries, queries, normOf(layer, "query"));
  return pack([queriesGradient, normBackward(ofKeys, keys, normOf(layer, "key")), ofValues], qkv);
}
