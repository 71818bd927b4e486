import type { Span } from "@offramp/core-parallel";
import type { LayerFactory } from "./layer-factory.js";
import type { NormLayer } from "./parameter.js";
import { Sublayer } from "./sublayer.js";

export function attentionSublayer(factory: LayerFactory, name: string, sharedNorm?: NormLayer): Sublayer {
  const { heads, kvHeads, headSize, biases } = factory.config;
  // A key and value head stays with the query heads that read it.
  const division = factory.divide(kvHeads, "key and value heads");
  const { first, count } = division.spans[factory.share.rank] as Span;
  const group = heads / kvHeads;
  return new Sublayer(
    name,
    sharedNorm ?? factory.norm(`${name}.norm`),
    factory.expansion(`${name}.qkv`, [heads * headSize, kvHeads * headSize, kvHeads * headSize], biases.qkv, division),
    {
      kind: "attention",
      heads: { heads: count * group, kvHeads: count, headSize },
      firstHead: first * group,
      allHeads: heads,
      queryKeyNorm: factory.queryKeyNorm(name),
    },
    factory.contraction(`${name}.output`, heads * headSize, biases.attentionOutput, division),
    factory.config.fills === "masks",
  );
}

/** An MLP with its residual. It has a norm of its own unless it is given one to share. */
export function mlpSublayer(factory: LayerFactory, name: string, sharedNorm?: NormLayer): Sublayer {
  const { ffn, gated, activation: kind, biases } = factory.config;
  const division = factory.divide(ffn, "units in each MLP", factory.share.granule);
  return new Sublayer(
    name,
    sharedNorm ?? factory.norm(`${name}.norm`),
    factory.expansion(`${name}.up`, gated ? [ffn, ffn] : [ffn], biases.mlp, division),
    { kind: "mlp", activation: { kind, gated } },
    factory.contraction(`${name}.down`, ffn, biases.mlp, division),
    factory.config.fills === "masks",
  );
}

/** A whole layer, of any architecture. */
export function block(factory: LayerFactory, name: string): [attention: Sublayer, mlp: Sublayer] {
  return [attentionSublayer(factory, `${name}.attention`), mlpSublayer(factory, `${name}.mlp`)];
}
