import { evenSpans, type Span } from "@offramp/core-parallel";
import type { TokenBatch } from "@offramp/early-exit";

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
    swapped: batch.swapped?.subarray(...sequences(1)),
  };
}

export function scoredTokensIn({ targets }: TokenBatch): number {
  return targets.reduce((count, target) => count + (target >= 0 ? 1 : 0), 0);
}
