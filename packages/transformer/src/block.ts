import type { LayerFactory, NormLayer } from "./parameter.js";
import { Sublayer } from "./sublayer.js";

export function attentionSublayer(factory: LayerFactory, name: string): Sublayer {
  const { heads, kvHeads, headSize, biases } = factory.config;
  return new Sublayer(
    name,
    factory.norm(`${name}.norm`),
    factory.expansion(`${name}.qkv`, [heads * headSize, kvHeads * headSize, kvHeads * headSize], biases.qkv),
    { kind: "attention", heads: { heads, kvHeads, headSize }, queryKeyNorm: factory.queryKeyNorm(name) },
    factory.contraction(`${name}.output`, heads * headSize, biases.attentionOutput),
  );
}

/** An MLP with its residual. It has a norm of its own unless it is given one to share. */
export function mlpSublayer(factory: LayerFactory, name: string, sharedNorm?: NormLayer): Sublayer {
  const { ffn, gated, activation: kind, biases } = factory.config;
  return new Sublayer(
    name,
    sharedNorm ?? factory.norm(`${name}.norm`),
    factory.expansion(`${name}.up`, gated ? [ffn, ffn] : [ffn], biases.mlp),
    { kind: "mlp", activation: { kind, gated } },
    factory.contraction(`${name}.down`, ffn, biases.mlp),
  );
}

/** A whole layer, of any architecture. */
export function block(factory: LayerFactory, name: string): [attention: Sublayer, mlp: Sublayer] {
  return [attentionSublayer(factory, `${name}.attention`), mlpSublayer(factory, `${name}.mlp`)];
}
