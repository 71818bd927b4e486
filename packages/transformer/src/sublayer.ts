import type { Tensor } from "@offramp/kernels";
import type { PassContext } from "./context.js";
import { type Mixing, mix } from "./mixing.js";
import { type LinearLayer, type NormLayer, type Parameter, parametersOf } from "./parameter.js";
import { consume, disposeAll, KEEP_ALL } from "./tensors.js";

/** A forward pass whose backward pass is still to come. The caller owns `output`, and keeps the input until then. */
export interface OpenPass {
  readonly output: Tensor;
  /** Consumes the output's gradient, adds to the parameters' gradients, frees what was saved and gives the input's. */
  backward(outputGradient: Tensor): Tensor;
}

/**
 * Half of a block, attention or MLP: x + dropout(contract(mix(expand(norm(x))))). A model whose norms follow its
 * sublayers is the same, but for adding to norm(x): each sublayer then applies the norm of the one before.
 */
export class Sublayer {
  readonly parameters: readonly Parameter[];

  constructor(
    readonly name: string,
    readonly norm: NormLayer,
    readonly expand: LinearLayer,
    readonly mixing: Mixing,
    readonly contract: LinearLayer,
    private readonly addsToNormed: boolean,
  ) {
    this.parameters = parametersOf(
      norm,
      expand,
      mixing.kind === "attention" ? mixing.queryKeyNorm : undefined,
      contract,
    );
  }

  /** The output alone, with nothing saved. `scales` multiplies each sequence's branch, which is how layers drop. */
  apply(context: PassContext, input: Tensor, scales?: Float32Array): Tensor {
    const { output, saved } = this.#run(context, input, scales);
    disposeAll(saved);
    return output;
  }

  forward(context: PassContext, input: Tensor, scales?: Float32Array): OpenPass {
    return this.#run(context, input, scales);
  }

  /** The same as `forward`, but saves nothing and runs again in the backward pass. */
  forwardRecomputing(context: PassContext, input: Tensor, scales?: Float32Array): OpenPass {
    return {
      output: this.apply(context, input, scales),
      backward: (outputGradient) =>
        context.hold(this.parameters, true, () => {
          const again = this.#run(context, input, scales);
          again.output.dispose();
          return again.backward(outputGradient);
        }),
    };
  }

  #run(context: PassContext, input: Tensor, scales: Float32Array | undefined): OpenPass & { saved: Tensor[] } {
    const { ops, group } = context;
    const { norm, expand, contract } = this;
    const dropout = context.dropout(this.name, { skipped: group.ownRows?.first }) ?? (scales && KEEP_ALL);
    const drop =
      dropout && ((branch: Tensor): Tensor => ops.dropout(branch, dropout, scales && group.ownScales(scales)));
    const addBranch = (mixed: Tensor, residual: Tensor): Tensor => {
      if (!drop && group.ranks.size === 1) return ops.linear(mixed, contract, residual);
      // The bias joins one term of the sum.
      const branch = group.sum(ops.linear(mixed, group.ranks.rank === 0 ? contract : { weight: contract.weight }));
      return ops.add(drop ? consume(branch, drop) : branch, residual);
    };
    const { normed, mixed, output } = context.hold(this.parameters, false, () => {
      const normed = ops.norm(input, norm);
      const mixed = mix(
        context,
        this.name,
        this.mixing,
        group.withAllRows(normed, (all) => ops.linear(all, expand)),
      );
      return { normed, mixed, output: addBranch(mixed.output, this.addsToNormed ? normed : input) };
    });

    const backward = (outputGradient: Tensor): Tensor => {
      const contractBackward = (gradient: Tensor): Tensor =>
        group.withAllRows(gradient, (all) => ops.linearBackward(all, mixed.output, contract));
      const mixedGradient = drop ? consume(drop(outputGradient), contractBackward) : contractBackward(outputGradient);
      const expandedGradient = consume(mixedGradient, mixed.backward);
      disposeAll(mixed.saved);
      const term = consume(expandedGradient, (gradient) =>
        group.withAllRows(normed, (all) => ops.linearBackward(gradient, all, expand)),
      );
      normed.dispose();
      return consume(group.sum(term), (gradient) =>
        this.addsToNormed
          ? consume(ops.add(outputGradient, gradient), (both) => ops.normBackward(both, input, norm))
          : ops.normBackward(gradient, input, norm, outputGradient),
      );
    };
    return {
      output,
      backward: (outputGradient) => context.hold(this.parameters, true, () => backward(outputGradient)),
      saved: [normed, ...mixed.saved],
    };
  }
}
