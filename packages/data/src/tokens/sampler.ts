import { formatCount, InputError } from "@offramp/base";
import { requireInteger } from "../common/messages.js";
import { shuffledBlend } from "./blend.js";
import type { TokenStream } from "./stream.js";

export interface Batch {
  /** [sequences * sequenceLength] */
  readonly inputs: Int32Array;
  /** [sequences * sequenceLength]; -1 is not scored. */
  readonly targets: Int32Array;
  readonly sequences: number;
  readonly sequenceLength: number;
}

/**
 * Draws windows of sequenceLength + 1 tokens that overlap by one: each once an epoch, in a new order every epoch. The
 * corpora of a blend take turns by their weights, and each goes through epochs of its own.
 */
export class Sampler {
  readonly samplesPerEpoch: number;
  private readonly sequenceLength: number;
  private readonly windowOf: (sample: number) => Int32Array;

  constructor(
    stream: TokenStream,
    { sequenceLength, seed }: { readonly sequenceLength: number; readonly seed: number },
  ) {
    requireInteger("`seqLength`", sequenceLength, 1);
    const corpora = stream.blend ?? [{ stream, weight: 1 }];
    for (const corpus of corpora) requireSample("The data", corpus.stream.length, sequenceLength);
    const samples = corpora.map(({ stream }) => Math.floor((stream.length - 1) / sequenceLength));
    const weights = corpora.map(({ weight }) => weight);
    const draw = shuffledBlend(samples, weights, seed);
    this.samplesPerEpoch = samples.reduce((sum, count) => sum + count);
    this.sequenceLength = sequenceLength;
    this.windowOf = (sample) => {
      const { part, index } = draw(sample);
      return corpora[part]?.stream.read(index * sequenceLength, sequenceLength + 1) as Int32Array;
    };
  }

  /** Sample numbers run on across epochs. A sample depends only on the seed and its number, so there is no state. */
  batch(firstSample: number, count: number): Batch {
    requireInteger("firstSample", firstSample, 0);
    requireInteger("count", count, 0);
    return windowBatch(count, this.sequenceLength, (row) => this.windowOf(firstSample + row));
  }
}

/** The same windows in order, scoring every token but the first once. A last, short one is a batch of its own. */
export function evaluationBatches(
  stream: TokenStream,
  { sequenceLength, batchSize }: { readonly sequenceLength: number; readonly batchSize: number },
): Iterable<Batch> {
  requireInteger("`seqLength`", sequenceLength, 1);
  requireInteger("`batchSize`", batchSize, 1);
  const scored = Math.max(stream.length - 1, 0);
  const windows = Math.floor(scored / sequenceLength);
  const rest = scored % sequenceLength;
  return {
    *[Symbol.iterator](): Generator<Batch> {
      for (let first = 0; first < windows; first += batchSize) {
        const windowOf = (row: number): Int32Array => stream.read((first + row) * sequenceLength, sequenceLength + 1);
        yield windowBatch(Math.min(batchSize, windows - first), sequenceLength, windowOf);
      }
      if (rest > 0) yield windowBatch(1, rest, () => stream.read(scored - rest, rest + 1));
    },
  };
}

export function requireSample(subject: string, tokens: number, sequenceLength: number): void {
  if (tokens > sequenceLength) return;
  throw new InputError(
    `${subject} is shorter than one sample: it has ${formatCount(tokens)} tokens, and a sample takes ` +
      `${formatCount(sequenceLength + 1)}. Add text, or lower \`seqLength\` from ${sequenceLength}.`,
  );
}

function windowBatch(sequences: number, sequenceLength: number, windowOf: (row: number) => Int32Array): Batch {
  const inputs = new Int32Array(sequences * sequenceLength);
  const targets = new Int32Array(inputs.length);
  for (let row = 0; row < sequences; row++) {
    const window = windowOf(row);
    inputs.set(window.subarray(0, sequenceLength), row * sequenceLength);
    targets.set(window.subarray(1), row * sequenceLength);
  }
  return { inputs, targets, sequences, sequenceLength };
}
