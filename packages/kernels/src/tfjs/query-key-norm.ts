import type { Heads, Norm, QueryKeyNorm } from "../ops.js";
import { matrixShape } from "../tensor.js";
import { tf } from "./library.js";
import { norm, normBackward } from "./norm.js";

type Parts = [queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor];

/** The queries and the keys are in rows as long as their gains. */
function unpack(qkv: tf.Tensor, { query, key }: QueryKeyNorm, { heads, kvHeads, headSize }: Heads): Parts {
  const [queries, keys, values] = tf.split(
    qkv,
    [heads, kvHeads, kvHeads].map((count) => count * headSize),
    1,
  ) as Parts;
  return [tf.reshape(queries, [-1, query.value.size]), tf.reshape(keys, [-1, key.value.size]), values];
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
  const [queries, keys, values] = unpack(qkv, layer, heads);
  return pack([norm(queries, normOf(layer, "query")), norm(keys, normOf(layer, "key")), values], qkv);
}

export function queryKeyNormBackward(
  gradient: tf.Tensor,
  qkv: tf.Tensor,
  layer: QueryKeyNorm,
  heads: Heads,
): tf.Tensor {
  const [queries, keys] = unpack(qkv, layer, heads);
  const [ofQueries, ofKeys, ofValues] = unpack(gradient, layer, heads);
  const queriesGradient = normBackward(ofQueries, queries, normOf(layer, "query"));
  return pack([queriesGradient, normBackward(ofKeys, keys, normOf(layer, "key")), ofValues], qkv);
}
