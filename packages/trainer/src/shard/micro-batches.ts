import { evenSpans, type Span } from "@offramp/core-parallel";
import type { TokenBatch } from "@offramp/early-exit";
import { type Rearranged, type Sharing, sharePrefixes } from "./shared-prefixes.js";

/**
 * The sequences of each data rank's micro-batches, by rank. All ranks get as many, because they may have to fetch weights
 * together, so a last one may be empty.
 */
export function microBatchSpans(sequences: number, dataRanks: number, size: number): Span[][] {
  const length = Math.ceil(Math.ceil(sequences / dataRanks) / size);
  return evenSpans(sequences, dataRanks).map(({ first, count }) =>
    Array.from({ length }, (_, at) => ({
      first: first + at * size,
      count: Math.max(0, Math.min(size, count - at * size)),
    })),
  );
}

/** An empty micro-batch is run as the batch's first sequence, and its results are thrown away. */
export const runnable = (span: Span): Span => (span.count > 0 ? span : { first: 0, count: 1 });

export function sliceBatch(batch: TokenBatch, { first, count }: Span): TokenBatch {
  const { sequenceLength } = batch;
  const sequences = (each: number): [number, number] => [first * each, (first + count) * each];
  const rows = sequences(sequenceLength);
  return {
    sequenceLength,
    inputs: batch.inputs.subarray(...rows),
    targets: batch.targets.subarray(...rows),
    positions: batch.positions?.subarray(...rows),
    secondPositions: batch.secondPositions?.subarray(...rows),
    visible: batch.visible?.subarray(...sequences(2 * sequenceLength)),
    prefixes: batch.prefixes?.subarray(...sequences(2 * sequenceLength)),
    lengths: batch.lengths?.subarray(...sequences(1)),
    swapped: batch.swapped?.subarray(...sequences(1)),
  };
}

/** The rows that are computed for a span of a batch. */
export function microBatchOf(batch: TokenBatch, span: Span, sharing: Sharing | undefined, room: number): Rearranged {
  const slice = sliceBatch(batch, runnable(span));
  return (sharing && sharePrefixes(slice, sharing, room)) ?? slice;
}

/**
 * How many of a step's sequences go in a micro-batch that has room for `room` of the longest. Examples that are shorter, or
 * that share a prefix, take less. It depends on the batch alone, so all ranks agree.
 */
export function fittingSize(batch: TokenBatch, dataRanks: number, sharing: Sharing | undefined, room: number): number {
  if (!sharing || !batch.lengths) return room;
  const { length: sequences } = batch.lengths;
  const share = Math.ceil(sequences / dataRanks);
  const fits = (span: Span): unknown => sharePrefixes(sliceBatch(batch, runnable(span)), sharing, room);
  for (let count = 1; count < Math.ceil(share / room); count = Math.ceil(1.25 * count)) {
    const size = Math.ceil(share / count);
    if (microBatchSpans(sequences, dataRanks, size).flat().every(fits)) return size;
  }
  return room;
}

/** Each example counts whole, whatever it shares, and without its padding. */
export function tokensIn({ inputs, lengths }: TokenBatch): number {
  return lengths?.reduce((sum, length) => sum + length, 0) ?? inputs.length;
}

export function scoredTokensIn({ targets }: TokenBatch): number {
  return targets.reduce((count, target) => count + (target >= 0 ? 1 : 0), 0);
}
