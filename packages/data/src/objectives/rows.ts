import type { Batch } from "../tokens/sampler.js";

/** A batch whose sequences are not plain windows of text. */
export interface ArrangedBatch extends Batch {
  readonly positions?: Int32Array | undefined;
  readonly secondPositions?: Int32Array | undefined;
  /** [rows, 2]: the first row of its sequence that each attends to, and the one after its last. */
  readonly visible?: Int32Array | undefined;
  /** If the sequences are whole examples: the rows of each, without its padding. */
  readonly lengths?: Int32Array | undefined;
  /** Of each sequence, 1 if its two sentences were swapped. */
  readonly swapped?: Int32Array | undefined;
}

/** One sequence of such a batch, of any length. */
export interface Sample {
  readonly inputs: ArrayLike<number>;
  readonly targets: ArrayLike<number>;
  readonly positions?: ArrayLike<number>;
  readonly secondPositions?: ArrayLike<number>;
  readonly visible?: ArrayLike<number>;
  readonly swapped?: boolean;
}

/** Pads samples of one kind on the right to the longest. Padding is not scored, and sees and is seen by nothing else. */
export function batchOf(samples: readonly Sample[]): ArrangedBatch {
  const sequenceLength = Math.max(...samples.map(({ inputs }) => inputs.length));
  const joined = (
    name: Exclude<keyof Sample, "swapped">,
    padding: (at: number) => number,
    width: number = 1,
  ): Int32Array | undefined => {
    if (!samples[0]?.[name]) return undefined;
    const stride = width * sequenceLength;
    const all = Int32Array.from({ length: samples.length * stride }, (_, at) => padding(at % stride));
    for (const [row, sample] of samples.entries()) all.set(sample[name] as ArrayLike<number>, row * stride);
    return all;
  };
  return {
    ...{ sequences: samples.length, sequenceLength },
    inputs: joined("inputs", () => 0) as Int32Array,
    targets: joined("targets", () => -1) as Int32Array,
    positions: joined("positions", () => 0),
    secondPositions: joined("secondPositions", () => 0),
    visible: joined("visible", (at) => Math.ceil(at / 2), 2),
    swapped: samples[0]?.swapped === undefined ? undefined : Int32Array.from(samples, ({ swapped }) => Number(swapped)),
  };
}

export interface Resets {
  /** A token attends only to its own document. */
  readonly attention: boolean;
  /** Each document's positions start at 0. */
  readonly positions: boolean;
}

/** Lets a new document start after each end-of-text token. */
export function withResets(batch: Batch, endOfTextId: number, resets: Resets): ArrangedBatch {
  const { inputs, sequenceLength } = batch;
  const [positions, visible] = [new Int32Array(inputs.length), new Int32Array(2 * inputs.length)];
  for (let row = 0, start = 0; row < inputs.length; row++) {
    const at = row % sequenceLength;
    if (at === 0 || inputs[row - 1] === endOfTextId) start = at;
    positions[row] = at - start;
    visible.set([start, at + 1], 2 * row);
  }
  return { ...batch, ...(resets.positions && { positions }), ...(resets.attention && { visible }) };
}

/** Makes batches from windows of a token stream. */
export interface WindowObjective {
  /** The tokens in a window. */
  readonly window: number;
  /** A sample may use only some of a window. These parts of it make one each, and together use about all of it. */
  piecesOf(window: Int32Array): Int32Array[];
  /** `key` names the batch. The same key and windows give the same batch. */
  batchOf(windows: readonly Int32Array[], key: readonly (string | number)[]): ArrangedBatch;
}
