import type { LossSettings, Tensor } from "@offramp/kernels";
import {
  consume,
  type NormLayer,
  type OpenPass,
  type Parameter,
  type PassContext,
  type Sublayer,
} from "@offramp/transformer";

/** Turns the residual stream at one depth into a prediction: its own sublayers, a norm, then an output matrix. */
export class Head {
  constructor(
    /** Counts from 1. The full model's head is on the last layer. */
    readonly layer: number,
    /** Where it reads the stream, in sublayers passed. */
    readonly depth: number,
    readonly sublayers: readonly Sublayer[],
    readonly norm: NormLayer | undefined,
    readonly output: Parameter,
  ) {}

  /** The forward and backward pass in one: each row's loss, and the gradient of `state`. */
  train(
    context: PassContext,
    state: Tensor,
    targets: Int32Array,
    settings: LossSettings,
  ): { losses: Tensor; stateGradient: Tensor } {
    const { ops } = context;
    const { norm } = this;
    const passes: OpenPass[] = [];
    const top = (): Tensor => passes.at(-1)?.output ?? state;
    for (const sublayer of this.sublayers) passes.push(sublayer.forward(context, top()));
    if (norm) {
      const input = top();
      const backward = (gradient: Tensor): Tensor => consume(gradient, () => ops.normBackward(gradient, input, norm));
      passes.push({ output: ops.norm(input, norm), backward });
    }
    const { losses, inputGradient } = ops.crossEntropy(top(), this.output, targets, settings);
    const stateGradient = passes.reduceRight((gradient, pass) => {
      pass.output.dispose();
      return pass.backward(gradient);
    }, inputGradient);
    return { losses, stateGradient };
  }

  /** Each row's loss and most likely token. */
  score(context: PassContext, state: Tensor, targets: Int32Array): { losses: Float32Array; topTokens: Int32Array } {
    const { ops } = context;
    const made: Tensor[] = [];
    const top = (): Tensor => made.at(-1) ?? state;
    for (const sublayer of this.sublayers) made.push(sublayer.apply(context, top()));
    if (this.norm) made.push(ops.norm(top(), this.norm));
    const scores = ops.score(top(), this.output, targets);
    for (const tensor of made) tensor.dispose();
    return scores;
  }
}
