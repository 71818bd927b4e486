import { type Dropout, type Ops, randomKey, type Tensor } from "@offramp/kernels";
import type { TransformerConfig } from "./config.js";
import { RotaryAngles } from "./rotary.js";

/** Where a micro-batch stands in a run, which is all that its dropout masks depend on. */
export interface TrainingPosition {
  readonly seed: number;
  readonly step: number;
  /** Of the micro-batch, within the step's whole batch. */
  readonly firstSequence: number;
}

export interface ContextOptions {
  /** The rows of a pass are whole sequences of this length. */
  readonly sequenceLength: number;
  /** Turns dropout on. */
  readonly training?: TrainingPosition;
}

/** [length, headSize] */
function anglesTensor(ops: Ops, config: TransformerConfig, length: number): Tensor {
  const angles = new RotaryAngles(config);
  const values = new Float32Array(length * config.headSize);
  for (let row = 0; row < length; row++) angles.write(row, values, row * config.headSize);
  return ops.tensor(values, [length, config.headSize]);
}

/** What all the layers of one pass share. */
export class PassContext {
  readonly sequenceLength: number;
  readonly angles: Tensor | undefined;
  readonly #training: TrainingPosition | undefined;
  readonly #dropoutRate: number;

  constructor(
    readonly ops: Ops,
    config: TransformerConfig,
    { sequenceLength, training }: ContextOptions,
  ) {
    this.sequenceLength = sequenceLength;
    if (sequenceLength > config.maxPositions) {
      throw new RangeError(`${sequenceLength} tokens do not fit in a context of ${config.maxPositions}`);
    }
    this.angles = config.rotaryBase === undefined ? undefined : anglesTensor(ops, config, sequenceLength);
    this.#training = training;
    this.#dropoutRate = config.dropout;
  }

  /** The dropout at a named site that has `rowsPerToken` rows for each token, if there is any. */
  dropout(site: string, rowsPerToken: number = 1): Dropout | undefined {
    if (!this.#training || this.#dropoutRate === 0) return undefined;
    const { seed, step, firstSequence } = this.#training;
    const firstRow = firstSequence * this.sequenceLength * rowsPerToken;
    return { rate: this.#dropoutRate, key: randomKey(seed, site, step), firstRow };
  }

  dispose(): void {
    this.angles?.dispose();
  }
}
