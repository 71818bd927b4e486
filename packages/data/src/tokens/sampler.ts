import { formatCount, InputError } from "@offramp/base";
import { requireInteger } from "../common/messages.js";
import { shuffledSample } from "../common/random.js";
import { blendOf } from "./blend.js";
import type { TokenStream, WeightedSpan } from "./stream.js";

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
  private readonly seed: number;
  private readonly corpora: readonly WeightedSpan[];
  private readonly draw: ReturnType<typeof blendOf>;

  constructor(
    private readonly stream: TokenStream,
    { sequenceLength, seed }: { readonly sequenceLength: number; readonly seed: number },
  ) {
    requireInteger("`seqLength`", sequenceLength, 1);
    this.sequenceLength = sequenceLength;
    this.seed = seed;
    this.corpora = stream.blend ?? [{ start: 0, length: stream.length, weight: 1 }];
    for (const { length } of this.corpora) requireSample("The data", length, sequenceLength);
    this.samplesPerEpoch = this.corpora.reduce((sum, corpus) => sum + this.samplesIn(corpus), 0);
    this.draw = blendOf(this.corpora.map(({ weight }) => weight));
  }

  /** Sample numbers run on across epochs. A sample depends only on the seed and its number, so there is no state. */
  batch(firstSample: number, count: number): Batch {
    requireInteger("firstSample", firstSample, 0);
    requireInteger("count", count, 0);
    const starts = Array.from({ length: count }, (_, row) => this.startOf(firstSample + row));
    return readWindows(this.stream, starts, this.sequenceLength);
  }

  private startOf(sample: number): number {
    const { part, turn } = this.draw(sample);
    const corpus = this.corpora[part] as WeightedSpan;
    return corpus.start + shuffledSample(turn, this.samplesIn(corpus), this.seed + part) * this.sequenceLength;
  }

  private samplesIn({ length }: WeightedSpan): number {
    return Math.floor((length - 1) / this.sequenceLength);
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
        const length = Math.min(batchSize, windows - first);
        const starts = Array.from({ length }, (_, row) => (first + row) * sequenceLength);
        yield readWindows(stream, starts, sequenceLength);
      }
      if (rest > 0) yield readWindows(stream, [scored - rest], rest);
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

function readWindows(stream: TokenStream, starts: readonly number[], sequenceLength: number): Batch {
  const inputs = new Int32Array(starts.length * sequenceLength);
  const targets = new Int32Array(inputs.length);
  starts.forEach((start, row) => {
    const window = stream.read(start, sequenceLength + 1);
    inputs.set(window.subarray(0, sequenceLength), row * sequenceLength);
    targets.set(window.subarray(1), row * sequenceLength);
  });
  return { inputs, targets, sequences: starts.length, sequenceLength };
}
