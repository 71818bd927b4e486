import type { Tensor } from "@offramp/kernels";
import { consume, disposeAll, type OrderHead, type PassContext } from "@offramp/transformer";

/** What BERT's second loss needs of a micro-batch. */
export interface OrderTargets {
  /** For each sequence, 1 if its two sentences were swapped. */
  readonly swapped: Int32Array;
  /** Multiplies the gradient of the sum of the sequences' losses. */
  readonly scale: number;
}

/** Adds to the head's gradients, and gives that of `normed`, the last states. */
export function learnOrder(
  { ops, group, layout: { sequenceLength } }: PassContext,
  { pooler, classifier }: OrderHead,
  normed: Tensor,
  { swapped, scale }: OrderTargets,
): Tensor {
  const hidden = normed.shape[1] as number;
  const firstRows = group.withAllRows(normed, (tensor) => {
    const rows = Array.from(swapped, (_, at) => ({ tensor, row: at * sequenceLength }));
    return ops.stackRows(rows, hidden);
  });
  const pooled = consume(ops.linear(firstRows, pooler), ops.tanh);
  const logitsGradient = consume(ops.linear(pooled, classifier), (logits) =>
    ops.softmaxGradient(logits, swapped, scale),
  );
  const pooledGradient = consume(logitsGradient, () => ops.linearBackward(logitsGradient, pooled, classifier));
  const innerGradient = consume(pooledGradient, () => ops.tanhBackward(pooledGradient, pooled));
  const gradient = ops.linearBackward(innerGradient, firstRows, pooler);
  const everyRow = Array.from({ length: swapped.length * sequenceLength }, (_, row) =>
    row % sequenceLength === 0 ? { tensor: gradient, row: row / sequenceLength } : undefined,
  );
  const scattered = ops.stackRows(everyRow, hidden);
  disposeAll([firstRows, pooled, innerGradient, gradient]);
  return group.keepOwnRows(scattered);
}
