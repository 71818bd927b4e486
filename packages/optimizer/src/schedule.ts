import type { OptimizerConfig } from "./config.js";

/** The learning rate of a step, counted from 1. It peaks at the warm-up's last step, and is least at the run's. */
export function learningRate(config: OptimizerConfig, step: number, totalSteps: number): number {
  const { lr, warmupSteps, schedule, finalLrRatio, decayFraction } = config;
  if (step <= warmupSteps) return (lr * step) / warmupSteps;
  const decayStart = schedule === "wsd" ? Math.max(warmupSteps, totalSteps * (1 - decayFraction)) : warmupSteps;
  if (schedule === "constant" || step <= decayStart) return lr;
  const elapsed = Math.min(1, (step - decayStart) / (totalSteps - decayStart));
  const remaining = schedule === "cosine" ? (1 + Math.cos(Math.PI * elapsed)) / 2 : 1 - elapsed;
  return lr * (finalLrRatio + (1 - finalLrRatio) * remaining);
}
