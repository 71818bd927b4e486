import type { Heads } from "@offramp/kernels";
import type { LayerFactory, NormLayer } from "./parameter.js";
import { type Mixer, Sublayer } from "./sublayer.js";

function attentionMixer(name: string, heads: Heads): Mixer {
  return (context, projected) => {
    const { ops, angles, cache, sequenceLength } = context;
    const qkv = angles ? ops.rotary(projected, angles, heads) : projected;
    if (cache) {
      const buffer = cache.buffer(ops, name, 2 * heads.kvHeads * heads.headSize);
      const output = ops.cachedAttention(qkv, buffer, context.start, heads);
      const backward = (): never => {
        throw new Error("a pass over a KV cache has no backward pass");
      };
      return { output, saved: [qkv, output], backward };
    }
    const attention = { ...heads, sequenceLength, dropout: context.dropout(`${name}.probabilities`, heads.heads) };
    const attended = ops.attention(qkv, attention);
    return {
      output: attended.output,
      saved: [qkv, attended.output, ...attended.saved],
      backward: (outputGradient) => {
        const gradient = ops.attentionBackward(outputGradient, qkv, attended, attention);
        return angles ? ops.rotaryBackward(gradient, angles, heads) : gradient;
      },
    };
  };
}

function attentionSublayer(factory: LayerFactory, name: string): Sublayer {
  const { heads, kvHeads, headSize } = factory.config;
  return new Sublayer(
    name,
    factory.norm(`${name}.norm`),
    factory.expansion(`${name}.qkv`, [heads * headSize, kvHeads * headSize, kvHeads * headSize]),
    attentionMixer(name, { heads, kvHeads, headSize }),
    factory.contraction(`${name}.output`, heads * headSize),
  );
}

/** An MLP with its residual. It has a norm of its own unless it is given one to share. */
export function mlpSublayer(factory: LayerFactory, name: string, sharedNorm?: NormLayer): Sublayer {
  const { ffn, gated, activation: kind } = factory.config;
  const mix: Mixer = ({ ops }, expanded) => {
    const output = ops.activation(expanded, { kind, gated });
    return {
      output,
      saved: [expanded, output],
      backward: (outputGradient) => ops.activationBackward(outputGradient, expanded, { kind, gated }),
    };
  };
  return new Sublayer(
    name,
    sharedNorm ?? factory.norm(`${name}.norm`),
    factory.expansion(`${name}.up`, gated ? [ffn, ffn] : [ffn]),
    mix,
    factory.contraction(`${name}.down`, ffn),
  );
}

/** A whole layer, of any architecture. */
export function block(factory: LayerFactory, name: string): [attention: Sublayer, mlp: Sublayer] {
  return [attentionSublayer(factory, `${name}.attention`), mlpSublayer(factory, `${name}.mlp`)];
}
