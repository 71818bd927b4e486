import type { Logits } from "@offramp/kernels";

/** The top probability, before temperature. An exit emits when this reaches the threshold. */
export function confidenceOf(logits: Logits): number {
  return Math.exp(logits.best().logit - logits.logSumExp());
}

/**
 * An exit with a reduced vocabulary is tried only when this, of those logits, reaches the threshold too. Leaving tokens
 * out inflates confidence, and a try that fails costs the whole output matrix for nothing. Squaring makes that rare.
 */
export function promiseOf(reducedLogits: Logits): number {
  return confidenceOf(reducedLogits) ** 2;
}
