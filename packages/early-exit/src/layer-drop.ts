import { randomKey, randomUniform } from "@offramp/kernels";
import type { TrainingPosition } from "@offramp/transformer";
import type { ExitConfig, LayerSkip, ProgressiveLayerDrop } from "./config.js";
import type { RunProgress } from "./loss-weights.js";

/** LayerSkip's chance that a sequence skips a layer: zero at the first layer, rising with depth and with time. */
export function skipChance(recipe: LayerSkip, layer: number, depth: number, progress: RunProgress): number {
  const rise = (done: number, steps: number): number => 2 ** (done / Math.max(1, steps - 1)) - 1;
  const time = recipe.dropSchedule === "constant" ? 1 : rise(progress.updates, progress.totalSteps);
  return recipe.dropRate * rise(layer - 1, depth) * time;
}

/** Progressive layer drop's chance that a layer runs in a step. */
export function keepChance(
  { floor, gamma }: ProgressiveLayerDrop,
  layer: number,
  depth: number,
  updates: number,
): number {
  const theta = (1 - floor) * Math.exp(-gamma * updates) + floor;
  return 1 - (layer / depth) * (1 - theta);
}

/**
 * What a layer's branches are multiplied by for each sequence of a micro-batch, or undefined if all by 1. LayerSkip
 * draws for each sequence and leaves survivors alone. Progressive layer drop draws once for the whole step, so that
 * the result does not depend on the micro-batches, and scales survivors up.
 */
export function layerScales(
  { layerSkip, progressiveLayerDrop }: ExitConfig,
  { layer, depth }: { layer: number; depth: number },
  { seed, step, firstSequence, sequences, totalSteps }: TrainingPosition & { sequences: number; totalSteps: number },
): Float32Array | undefined {
  const scales = new Float32Array(sequences).fill(1);
  if (progressiveLayerDrop) {
    const chance = keepChance(progressiveLayerDrop, layer, depth, step - 1);
    scales.fill(randomUniform(randomKey(seed, "layer-drop", step), 0, layer) < chance ? 1 / chance : 0);
  }
  if (layerSkip) {
    const chance = skipChance(layerSkip, layer, depth, { updates: step - 1, totalSteps });
    const key = randomKey(seed, "layer-skip", step);
    for (let sequence = 0; sequence < sequences; sequence++) {
      if (randomUniform(key, firstSequence + sequence, layer) < chance) scales[sequence] = 0;
    }
  }
  return scales.every((scale) => scale === 1) ? undefined : scales;
}
