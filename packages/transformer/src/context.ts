import type { Communicator } from "@offramp/core-parallel";
import { type Dropout, type Ops, randomKey, type Tensor } from "@offramp/kernels";
import type { TransformerConfig } from "./config.js";
import type { Parameter } from "./parameter.js";
import type { Part, Runner } from "./pass.js";
import type { RotaryAngles } from "./rotary.js";
import { TensorGroup } from "./tensor-group.js";
import { disposeAll } from "./tensors.js";
import { TrainingPass } from "./training-pass.js";

/** Where a micro-batch stands in a run, which is all that its dropout masks depend on. */
export interface TrainingPosition {
  readonly seed: number;
  readonly step: number;
  /** Of the micro-batch, within the step's whole batch. */
  readonly firstSequence: number;
}

/** Puts these parameters' values at hand and, if `learning`, their gradients, until its result is called. Holds may nest. */
export type Hold = (parameters: readonly Parameter[], learning: boolean) => () => void;

/** How a model is spread over ranks, as far as its layers need to know. */
export interface Spread {
  /** The ranks that its `TensorShare` counts. */
  readonly tensor: Communicator;
  /** Whether those share out the rows of the residual stream too, in training. */
  readonly sequence: boolean;
  /** Is around every use of a parameter, so that one may exist only then. */
  readonly hold?: Hold;
}

/** How the rows of a pass lie. By default each sequence is one text, read from left to right. */
export interface RowLayout {
  /** The rows are whole sequences of this length. */
  readonly sequenceLength: number;
  /** Of each row. */
  readonly positions?: Int32Array | undefined;
  /** Of each row, for a model with that table. Default: 0. */
  readonly secondPositions?: Int32Array | undefined;
  /** [rows, 2]: the first row of its sequence that each attends to, and the one after its last. */
  readonly visible?: Int32Array | undefined;
  /** [rows, 2], with `visible`: the earlier rows that its text begins with, and shares with others. There may be none. */
  readonly prefixes?: Int32Array | undefined;
}

export interface ContextOptions extends RowLayout {
  /** Turns dropout on. */
  readonly training?: TrainingPosition;
  readonly spread?: Spread | undefined;
  /** Of a pass that trains. Sequence parallelism shares them out. */
  readonly rows?: number;
}

/** A forward pass whose backward pass is still to come. The caller keeps the input until then. */
export interface OpenPass {
  readonly output: Tensor;
  /** Consumes the output's gradient, adds to the parameters' gradients, frees the pass with its output, and gives the gradient of `input`. */
  backward(outputGradient: Tensor, input?: Tensor): Tensor | undefined;
}

/** One micro-batch of whole sequences on its way through a model in fp32: what all of its training passes share. */
export class PassContext implements Runner {
  readonly layout: RowLayout;
  readonly group: TensorGroup;
  readonly hold: Hold;
  readonly #training: TrainingPosition | undefined;
  readonly #dropoutRate: number;
  /** The positions in the longest text. A sequence may hold several. */
  readonly #longest: number;
  readonly #angles: Map<RotaryAngles, Tensor> = new Map();

  constructor(
    readonly ops: Ops,
    config: TransformerConfig,
    { training, spread, rows, ...layout }: ContextOptions,
  ) {
    this.#longest = layout.positions?.reduce((most, at) => Math.max(most, at + 1), 0) ?? layout.sequenceLength;
    if (this.#longest > config.maxPositions) {
      throw new RangeError(`${this.#longest} tokens do not fit in a context of ${config.maxPositions}`);
    }
    this.layout = layout;
    this.group = new TensorGroup(ops, spread?.tensor, spread?.sequence ? rows : undefined);
    this.hold = spread?.hold ?? (() => () => {});
    this.#training = training;
    this.#dropoutRate = config.dropout;
  }

  /** For every row, or for the rows of one sequence if all are alike. */
  angles(rotary: RotaryAngles): Tensor {
    let angles = this.#angles.get(rotary);
    if (!angles) {
      const { sequenceLength, positions = Int32Array.from({ length: sequenceLength }, (_, row) => row) } = this.layout;
      angles = rotary.tensor(this.ops, positions, () => this.#longest);
      this.#angles.set(rotary, angles);
    }
    return angles;
  }

  /** At a named site that has `rowsPerToken` rows for each token, if there is any. The tensor starts `skipped` rows in. */
  dropout(site: string, rowsPerToken: number, skipped: number, rate: number = this.#dropoutRate): Dropout | undefined {
    if (!this.#training || rate === 0) return undefined;
    const { seed, step, firstSequence } = this.#training;
    const firstRow = firstSequence * this.layout.sequenceLength * rowsPerToken + skipped;
    return { rate, key: randomKey(seed, site, step), firstRow };
  }

  run<Input>(part: Part<Input>, input: Input, scales?: Float32Array): Tensor {
    const release = this.hold(part.parameters, false);
    const pass = new TrainingPass(this, scales);
    const output = pass.tape.keepOnly(part.apply(pass, input));
    release();
    return output;
  }

  /** As `run`, keeping what the backward pass needs. A sublayer may keep that `narrowly`, in under half the memory. */
  record<Input>(part: Part<Input>, input: Input, scales?: Float32Array, narrowly: boolean = false): OpenPass {
    const release = this.hold(part.parameters, false);
    const pass = new TrainingPass(this, scales, narrowly);
    const output = part.apply(pass, input);
    if (narrowly) pass.tape.shrink(output);
    release();
    return { output, backward: (gradient, of) => this.learning(part, () => pass.tape.backward(output, gradient, of)) };
  }

  /** As `record`, but it keeps nothing and runs again in the backward pass. */
  recordRecomputing<Input>(part: Part<Input>, input: Input, scales?: Float32Array): OpenPass {
    const output = this.run(part, input, scales);
    const backward: OpenPass["backward"] = (gradient, of) => {
      output.dispose();
      return this.learning(part, () => this.record(part, input, scales).backward(gradient, of));
    };
    return { output, backward };
  }

  /** Runs `work` with a part's parameters and their gradients at hand. */
  learning<Result>({ parameters }: Pick<Part, "parameters">, work: () => Result): Result {
    const release = this.hold(parameters, true);
    const result = work();
    release();
    return result;
  }

  dispose(): void {
    disposeAll([...this.#angles.values()]);
  }
}
