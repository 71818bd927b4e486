import type { Activation, Heads, Tensor } from "@offramp/kernels";
import type { PassContext } from "./context.js";
import type { QueryKeyNormLayer } from "./parameter.js";

/** What a sublayer does between its two projections. */
export type Mixing =
  | {
      readonly kind: "attention";
      /** This rank's: those from `firstHead` on, of `allHeads`. */
      readonly heads: Heads;
      readonly firstHead: number;
      readonly allHeads: number;
      readonly queryKeyNorm?: QueryKeyNormLayer;
    }
  | { readonly kind: "mlp"; readonly activation: Activation };

interface Mixed {
  readonly output: Tensor;
  /** All that it holds, the output included. */
  readonly saved: readonly Tensor[];
  backward(outputGradient: Tensor): Tensor;
}

function attend(
  context: PassContext,
  name: string,
  { heads, firstHead, allHeads, queryKeyNorm }: Extract<Mixing, { kind: "attention" }>,
  projected: Tensor,
): Mixed {
  const { ops, angles, sequenceLength } = context;
  const normed = queryKeyNorm ? ops.queryKeyNorm(projected, queryKeyNorm, heads) : projected;
  const qkv = angles ? ops.rotary(normed, angles, heads) : normed;
  const inputs = queryKeyNorm ? [projected, qkv] : [qkv];
  const dropout = context.dropout(`${name}.probabilities`, {
    rowsPerToken: allHeads,
    skipped: firstHead * sequenceLength,
  });
  const attention = {
    ...heads,
    otherHeads: allHeads - heads.heads,
    sequenceLength,
    dropout,
    visible: context.layout.visible,
  };
  const attended = ops.attention(qkv, attention);
  return {
    output: attended.output,
    saved: [...inputs, attended.output, ...attended.saved],
    backward: (outputGradient) => {
      const turned = ops.attentionBackward(outputGradient, qkv, attended, attention);
      const gradient = angles ? ops.rotaryBackward(turned, angles, heads) : turned;
      return queryKeyNorm ? ops.queryKeyNormBackward(gradient, projected, queryKeyNorm, heads) : gradient;
    },
  };
}

/** Consumes `expanded`. `name` is the sublayer's. */
export function mix(context: PassContext, name: string, mixing: Mixing, expanded: Tensor): Mixed {
  if (mixing.kind === "attention") return attend(context, name, mixing, expanded);
  const { ops } = context;
  const output = ops.activation(expanded, mixing.activation);
  return {
    output,
    saved: [expanded, output],
    backward: (outputGradient) => ops.activationBackward(outputGradient, expanded, mixing.activation),
  };
}
