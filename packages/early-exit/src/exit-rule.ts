import type { SamplingOps } from "@offramp/kernels";

export function topToken(ops: SamplingOps, logits: Float32Array): number {
  return ops.draw(logits, 0, -Infinity, [0, 0], 0);
}

/**
 * The top probability, before temperature. An exit emits when this reaches the threshold, first over its reduced
 * vocabulary, if it has one, and then over the whole.
 */
export function confidenceOf(ops: SamplingOps, logits: Float32Array): number {
  return Math.exp((logits[topToken(ops, logits)] as number) - ops.logSumExp(logits, 1, -Infinity));
}
