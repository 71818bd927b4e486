import type { Dropout, Tensor } from "@offramp/kernels";
import type { PassContext } from "./context.js";
import { type Mixing, mix } from "./mixing.js";
import type { LinearLayer, NormLayer } from "./parameter.js";

/** A forward pass whose backward pass is still to come. The caller owns `output`, and keeps the input until then. */
export interface OpenPass {
  readonly output: Tensor;
  /** Consumes the output's gradient, adds to the parameters' gradients, frees what was saved and gives the input's. */
  backward(outputGradient: Tensor): Tensor;
}

const KEEP_ALL: Dropout = { rate: 0, key: [0, 0], firstRow: 0 };

export function disposeAll(tensors: readonly Tensor[]): void {
  for (const tensor of tensors) tensor.dispose();
}

/** `use(tensor)`, after which the tensor is disposed. */
export function consume<Result>(tensor: Tensor, use: (tensor: Tensor) => Result): Result {
  try {
    return use(tensor);
  } finally {
    tensor.dispose();
  }
}

/** Half of a pre-norm block, attention or MLP: x + dropout(contract(mix(expand(norm(x))))). */
export class Sublayer {
  constructor(
    readonly name: string,
    readonly norm: NormLayer,
    readonly expand: LinearLayer,
    readonly mixing: Mixing,
    readonly contract: LinearLayer,
  ) {}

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
      backward: (outputGradient) => {
        const again = this.#run(context, input, scales);
        again.output.dispose();
        return again.backward(outputGradient);
      },
    };
  }

  #run(context: PassContext, input: Tensor, scales: Float32Array | undefined): OpenPass & { saved: Tensor[] } {
    const { ops } = context;
    const dropout = context.dropout(this.name) ?? (scales && KEEP_ALL);
    const drop = dropout && ((branch: Tensor): Tensor => ops.dropout(branch, dropout, scales));
    const normed = ops.norm(input, this.norm);
    const mixed = mix(context, this.name, this.mixing, ops.linear(normed, this.expand));
    const output = drop
      ? ops.add(consume(ops.linear(mixed.output, this.contract), drop), input)
      : ops.linear(mixed.output, this.contract, input);
    const backward = (outputGradient: Tensor): Tensor => {
      const contractBackward = (gradient: Tensor): Tensor => ops.linearBackward(gradient, mixed.output, this.contract);
      const mixedGradient = drop ? consume(drop(outputGradient), contractBackward) : contractBackward(outputGradient);
      const expandedGradient = consume(mixedGradient, mixed.backward);
      disposeAll(mixed.saved);
      const normedGradient = consume(expandedGradient, (gradient) => ops.linearBackward(gradient, normed, this.expand));
      normed.dispose();
      return consume(normedGradient, (gradient) => ops.normBackward(gradient, input, this.norm, outputGradient));
    };
    return { output, backward, saved: [normed, ...mixed.saved] };
  }
}
