import type { Communicator } from "@offramp/core-parallel";
import { type Dropout, type Ops, randomKey, type Tensor } from "@offramp/kernels";
import type { TransformerConfig } from "./config.js";
import type { Parameter } from "./parameter.js";
import { RotaryAngles } from "./rotary.js";
import { TensorGroup } from "./tensor-group.js";

/** Where a micro-batch stands in a run, which is all that its dropout masks depend on. */
export interface TrainingPosition {
  readonly seed: number;
  readonly step: number;
  /** Of the micro-batch, within the step's whole batch. */
  readonly firstSequence: number;
}

/** Runs `work` with these parameters' values at hand and, if `learning`, their gradients. It may be nested. */
export type Hold = <Result>(parameters: readonly Parameter[], learning: boolean, work: () => Result) => Result;

/** How a model is spread over ranks, as far as its layers need to know. */
export interface Spread {
  /** The ranks that its `TensorShare` counts. */
  readonly tensor: Communicator;
  /** Whether those share out the rows of the residual stream too, in training. */
  readonly sequence: boolean;
  /** Is around every use of a parameter, so that one may exist only then. */
  readonly hold: Hold;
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
}

export interface ContextOptions extends RowLayout {
  /** Turns dropout on. */
  readonly training?: TrainingPosition;
  readonly spread?: Spread | undefined;
  /** Of a pass that trains. Sequence parallelism shares them out. */
  readonly rows?: number;
}

/** [rows, headSize], or the rows of one sequence if all are alike. */
function anglesTensor(ops: Ops, config: TransformerConfig, { sequenceLength, positions }: RowLayout): Tensor {
  const length = positions?.length ?? sequenceLength;
  const angles = new RotaryAngles(config);
  const values = new Float32Array(length * config.headSize);
  for (let row = 0; row < length; row++) angles.write(positions?.[row] ?? row, values, row * config.headSize);
  return ops.tensor(values, [length, config.headSize]);
}

/** What all the layers of one pass share. */
export class PassContext {
  readonly sequenceLength: number;
  readonly layout: RowLayout;
  readonly angles: Tensor | undefined;
  readonly group: TensorGroup;
  readonly hold: Hold;
  readonly #training: TrainingPosition | undefined;
  readonly #dropoutRate: number;

  constructor(
    readonly ops: Ops,
    config: TransformerConfig,
    { training, spread, rows, ...layout }: ContextOptions,
  ) {
    const { sequenceLength } = layout;
    this.layout = layout;
    this.sequenceLength = sequenceLength;
    if (sequenceLength > config.maxPositions) {
      throw new RangeError(`${sequenceLength} tokens do not fit in a context of ${config.maxPositions}`);
    }
    this.angles = config.rotaryBase === undefined ? undefined : anglesTensor(ops, config, layout);
    this.group = new TensorGroup(ops, spread?.tensor, spread?.sequence ? rows : undefined);
    this.hold = spread?.hold ?? ((_parameters, _learning, work) => work());
    this.#training = training;
    this.#dropoutRate = config.dropout;
  }

  /** The dropout at a named site that has `rowsPerToken` rows for each token, if there is any. A tensor may start `skipped` rows in. */
  dropout(
    site: string,
    { rowsPerToken = 1, skipped = 0 }: { rowsPerToken?: number; skipped?: number | undefined } = {},
  ): Dropout | undefined {
    if (!this.#training || this.#dropoutRate === 0) return undefined;
    const { seed, step, firstSequence } = this.#training;
    const firstRow = firstSequence * this.sequenceLength * rowsPerToken + skipped;
    return { rate: this.#dropoutRate, key: randomKey(seed, site, step), firstRow };
  }

  dispose(): void {
    this.angles?.dispose();
  }
}
