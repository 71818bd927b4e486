import type { Tensor } from "@offramp/kernels";
import { consume, disposeAll, type OrderHead, type PassContext } from "@offramp/transformer";

/** What BERT's second loss needs of a micro-batch. */
export interface OrderTargets {
  /** For each sequence, 1 if its two sentences were swapped. */
  readonly swapped: Int32Array;
  /** Multiplies the gradient of the sum of the sequences' losses. */
  readonly scale: number;
}

/** Adds to the head's gradients, and gives that of `normed`, the last states. There is a row for each sequence, so the host does the rest. */
export function learnOrder(
  { ops, group, layout: { sequenceLength } }: PassContext,
  { pooler, classifier }: OrderHead,
  normed: Tensor,
  { swapped, scale }: OrderTargets,
): Tensor {
  const hidden = normed.shape[1] as number;
  const mapped = (tensor: Tensor, change: (value: number, at: number, all: Float32Array) => number): Tensor =>
    consume(tensor, () => ops.tensor(ops.view(tensor).map(change), tensor.shape));
  const firstRows = group.withAllRows(normed, (tensor) => {
    const rows = Array.from(swapped, (_, at) => ({ tensor, row: at * sequenceLength }));
    return ops.stackRows(rows, hidden);
  });
  const pooled = mapped(ops.linear(firstRows, pooler), Math.tanh);
  const logitsGradient = mapped(ops.linear(pooled, classifier), (logit, at, logits) => {
    const probability = 1 / (1 + Math.exp((logits[at ^ 1] as number) - logit));
    return scale * (probability - Number(swapped[at >> 1] === (at & 1)));
  });
  const tanh = ops.read(pooled);
  const pooledGradient = consume(logitsGradient, () => ops.linearBackward(logitsGradient, pooled, classifier));
  const innerGradient = mapped(pooledGradient, (value, at) => value * (1 - (tanh[at] as number) ** 2));
  const gradient = ops.linearBackward(innerGradient, firstRows, pooler);
  const everyRow = Array.from({ length: swapped.length * sequenceLength }, (_, row) =>
    row % sequenceLength === 0 ? { tensor: gradient, row: row / sequenceLength } : undefined,
  );
  const scattered = ops.stackRows(everyRow, hidden);
  disposeAll([firstRows, pooled, innerGradient, gradient]);
  return group.keepOwnRows(scattered);
}
