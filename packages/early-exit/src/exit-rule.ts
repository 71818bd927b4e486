import type { SamplingOps } from "@offramp/kernels";

export function topToken(ops: SamplingOps, logits: Float32Array): number {
  return ops.draw(logits, 0, -Infinity, [0, 0], 0);
}

/** The top probability, before temperature. An exit emits when this reaches the threshold. */
export function confidenceOf(ops: SamplingOps, logits: Float32Array): number {
  return Math.exp((logits[topToken(ops, logits)] as number) - ops.logSumExp(logits, 1, -Infinity));
}

/**
 * An exit with a reduced vocabulary is tried only when this, of those logits, reaches the threshold too. Leaving tokens
 * out inflates confidence, and a try that fails costs the whole output matrix for nothing. Squaring makes that rare.
 */
export function promiseOf(ops: SamplingOps, reducedLogits: Float32Array): number {
  return confidenceOf(ops, reducedLogits) ** 2;
}
