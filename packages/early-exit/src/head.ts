import type { Activation, LossSettings, OutputMatrix, Tensor } from "@offramp/kernels";
import {
  consume,
  type LinearLayer,
  type MaskHead,
  type NormLayer,
  type OpenPass,
  type OrderHead,
  type Parameter,
  type PassContext,
  parametersOf,
  type Sublayer,
} from "@offramp/transformer";
import { learnOrder, type OrderTargets } from "./sentence-order.js";

/** A normed input, projected to the width of the residual stream. */
export interface Reading {
  readonly norm: NormLayer;
  readonly linear: LinearLayer;
}

/** What a head does to the state before its sublayers. */
export type Entry =
  /** state + linear(state) */
  | { readonly kind: "lens"; readonly linear: LinearLayer }
  /** A new stream: a reading of the state, plus one of the previous position's last state. */
  | { readonly kind: "drafter"; readonly state: Reading; readonly previous: Reading };

/** What some heads need beside the state. */
export interface HeadInputs {
  readonly previous?: Tensor | undefined;
  readonly order?: OrderTargets | undefined;
}

export interface HeadPass extends OpenPass {
  /** What the head's last norm reads. Like `output`, it lasts until `backward` or `dispose`. */
  readonly features: Tensor;
  /** In place of `backward`. Only for a pass that was made without `training`. */
  dispose(): void;
}

function normPass({ ops }: PassContext, input: Tensor, norm: NormLayer): OpenPass {
  return {
    output: ops.norm(input, norm),
    backward: (gradient) => consume(gradient, () => ops.normBackward(gradient, input, norm)),
  };
}

function lensPass({ ops }: PassContext, state: Tensor, linear: LinearLayer): OpenPass {
  return {
    output: ops.linear(state, linear, state),
    backward: (gradient) => consume(gradient, () => ops.add(ops.linearBackward(gradient, state, linear), gradient)),
  };
}

/** What a head of BERT's has beyond its norm. */
export interface Ending extends MaskHead {
  readonly activation: Activation;
  /** Only the full model's. */
  readonly order?: OrderHead | undefined;
}

/** With `order`, the backward pass adds the gradient of that loss, which reads the same states. */
function transformPass(
  context: PassContext,
  normed: Tensor,
  ending: Ending,
  order: OrderTargets | undefined,
): OpenPass & { saved: Tensor } {
  const { ops } = context;
  const { transform, activation } = ending;
  const saved = ops.linear(normed, transform);
  return {
    saved,
    output: ops.activation(saved, activation),
    backward: (gradient) => {
      const inner = consume(gradient, () => consume(saved, () => ops.activationBackward(gradient, saved, activation)));
      const own = consume(inner, () => ops.linearBackward(inner, normed, transform));
      return order && ending.order
        ? consume(learnOrder(context, ending.order, normed, order), (more) => ops.add(own, more))
        : own;
    },
  };
}

function drafterPass(
  { ops }: PassContext,
  state: Tensor,
  previous: Tensor,
  entry: Extract<Entry, { kind: "drafter" }>,
): OpenPass {
  const read = (input: Tensor, { norm, linear }: Reading, sum?: Tensor): Tensor =>
    consume(ops.norm(input, norm), (normed) => ops.linear(normed, linear, sum));
  const readBackward = (gradient: Tensor, input: Tensor, { norm, linear }: Reading): Tensor => {
    const normedGradient = consume(ops.norm(input, norm), (normed) => ops.linearBackward(gradient, normed, linear));
    return consume(normedGradient, () => ops.normBackward(normedGradient, input, norm));
  };
  return {
    output: consume(read(previous, entry.previous), (sum) => read(state, entry.state, sum)),
    backward: (gradient) =>
      consume(gradient, () => {
        readBackward(gradient, previous, entry.previous).dispose();
        return readBackward(gradient, state, entry.state);
      }),
  };
}

/** Turns the residual stream at one depth into a prediction: an entry, its own sublayers, a norm, an output matrix. */
export class Head {
  /** All that it reads, whether its own or the backbone's. */
  readonly parameters: readonly Parameter[];

  constructor(
    /** Counts from 1, and 0 is the embedding. The full model's head is on the last layer. */
    readonly layer: number,
    /** Where it reads the stream, in sublayers passed. */
    readonly depth: number,
    readonly sublayers: readonly Sublayer[],
    readonly norm: NormLayer | undefined,
    readonly output: Parameter,
    readonly entry?: Entry,
    readonly ending?: Ending,
  ) {
    const entered = entry?.kind === "drafter" ? [entry.state, entry.previous].flatMap(Object.values) : [entry?.linear];
    this.parameters = parametersOf(
      ...entered,
      ...sublayers.map(({ parameters }) => parameters),
      norm,
      { output },
      ending,
      ending?.transform,
      ending?.norm,
      ending?.order?.pooler,
      ending?.order?.classifier,
    );
  }

  /** With any bias. It is good while `parameters` are held. */
  get outputMatrix(): OutputMatrix {
    return { value: this.output.value, gradient: this.output.gradient, bias: this.ending?.bias };
  }

  /**
   * All but the output matrix. A drafter also needs `previous`: for each row, the last state of the position before it,
   * or zeros. `backward` consumes its gradient, frees the pass, its output included, and gives the gradient of `state`.
   * The caller holds `parameters` until then.
   */
  forward(context: PassContext, state: Tensor, options: HeadInputs & { training: boolean }): HeadPass {
    const { entry, norm, ending } = this;
    const passes: (Pick<OpenPass, "output"> & Partial<OpenPass>)[] = [];
    const top = (): Tensor => passes.at(-1)?.output ?? state;
    if (entry?.kind === "lens") passes.push(lensPass(context, state, entry.linear));
    if (entry?.kind === "drafter") {
      if (!options.previous) throw new Error("a drafter needs the previous positions' last states");
      passes.push(drafterPass(context, state, options.previous, entry));
    }
    for (const sublayer of this.sublayers) {
      passes.push(options.training ? sublayer.forward(context, top()) : { output: sublayer.apply(context, top()) });
    }
    const features = top();
    if (norm) passes.push(normPass(context, features, norm));
    const transformed = ending && transformPass(context, top(), ending, options.order);
    if (transformed) passes.push(transformed, normPass(context, transformed.output, ending.norm));
    return {
      features,
      output: top(),
      backward: (outputGradient) =>
        (passes as OpenPass[]).reduceRight((gradient, pass) => {
          pass.output.dispose();
          return pass.backward(gradient);
        }, outputGradient),
      dispose: () => {
        for (const pass of passes) pass.output.dispose();
        transformed?.saved.dispose();
      },
    };
  }

  /** The forward and backward pass in one: each row's loss, and the gradient of `state`. */
  train(
    context: PassContext,
    state: Tensor,
    targets: Int32Array,
    settings: LossSettings,
    inputs?: HeadInputs,
  ): { losses: Tensor; stateGradient: Tensor } {
    const { ops, group } = context;
    return context.hold(this.parameters, true, () => {
      const pass = this.forward(context, state, { ...inputs, training: true });
      const { losses, inputGradient } = group.withAllRows(pass.output, (all) =>
        ops.crossEntropy(all, this.outputMatrix, targets, settings, group.shardOf(this.output)),
      );
      return { losses, stateGradient: pass.backward(group.sum(inputGradient)) };
    });
  }

  /** Each row's loss and most likely token. */
  score(
    context: PassContext,
    state: Tensor,
    targets: Int32Array,
    previous?: Tensor,
  ): { losses: Float32Array; topTokens: Int32Array } {
    return context.hold(this.parameters, false, () => {
      const pass = this.forward(context, state, { training: false, previous });
      const scores = context.ops.score(pass.output, this.outputMatrix, targets, context.group.shardOf(this.output));
      pass.dispose();
      return scores;
    });
  }
}

/** `states` is whole sequences, [rows, width]. Each row gets the one before it, and a sequence's first gets zeros. */
export function previousRows(states: Float32Array, width: number, sequenceLength: number): Float32Array {
  const shifted = new Float32Array(states.length);
  const span = sequenceLength * width;
  for (let first = 0; first < states.length; first += span)
    shifted.set(states.subarray(first, first + span - width), first + width);
  return shifted;
}
