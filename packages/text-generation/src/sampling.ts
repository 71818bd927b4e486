import { randomKey, randomUniform } from "@offramp/kernels";
import { z } from "zod";

/** The config keys of one request, for any schema to spread in. */
export const generationSettings = {
  maxTokens: z.int().min(0).default(100).describe("Most tokens to write; the model's context may end it sooner"),
  temperature: z.number().min(0).default(0.8).describe("0 always takes the most likely token"),
  topK: z.int().min(0).default(0).describe("Sample from this many most likely tokens; 0 is all"),
  topP: z.number().gt(0).max(1).default(1).describe("Sample from the most likely tokens that make up this probability"),
  seed: z.int().min(0).optional().describe("The same seed gives the same text. Default: a random one"),
  ignoreEos: z.boolean().default(false).describe("Carry on past end-of-text tokens"),
};

export interface Sampling {
  readonly temperature: number;
  readonly topK: number;
  readonly topP: number;
  readonly seed: number;
}

/** ln Σ exp(value / temperature) */
export function logSumExp(values: Float32Array, temperature: number = 1): number {
  let peak = Number.NEGATIVE_INFINITY;
  for (const value of values) peak = Math.max(peak, value);
  let total = 0;
  for (const value of values) total += Math.exp((value - peak) / temperature);
  return peak / temperature + Math.log(total);
}

/** The lowest logit that top-k, and then top-p among those, let through. */
function lowestAllowed(logits: Float32Array, { temperature, topK, topP }: Sampling): number {
  if (topK === 0 && topP === 1) return Number.NEGATIVE_INFINITY;
  const descending = logits.toSorted().reverse();
  const best = topK > 0 ? descending.subarray(0, topK) : descending;
  const normaliser = logSumExp(best, temperature);
  let mass = 0;
  for (const logit of best) {
    mass += Math.exp(logit / temperature - normaliser);
    if (mass >= topP) return logit;
  }
  return best.at(-1) as number;
}

/**
 * Draws the token at `position`: the largest of logit / temperature + Gumbel noise. The noise is keyed by seed,
 * position and token id, so a draw does not depend on any other.
 */
export function sample(logits: Float32Array, position: number, sampling: Sampling): number {
  const { temperature, seed } = sampling;
  const lowest = temperature === 0 ? Number.NEGATIVE_INFINITY : lowestAllowed(logits, sampling);
  const key = randomKey(seed, "sampling");
  let chosen = 0;
  let highest = Number.NEGATIVE_INFINITY;
  for (let id = 0; id < logits.length; id++) {
    const logit = logits[id] as number;
    if (logit < lowest) continue;
    const score =
      temperature === 0 ? logit : logit - temperature * Math.log(-Math.log(randomUniform(key, position, id)));
    if (score > highest) [chosen, highest] = [id, score];
  }
  return chosen;
}
