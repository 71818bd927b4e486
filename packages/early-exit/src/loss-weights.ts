import type { ExitConfig, LayerSkip } from "./config.js";

/** Where a run stands. `updates` counts the optimizer steps already taken, so it is 0 in the first step. */
export interface RunProgress {
  readonly updates: number;
  readonly totalSteps: number;
}

function inCurriculum(recipe: LayerSkip, layer: number, depth: number, { updates, totalSteps }: RunProgress): boolean {
  const index = layer - 1;
  if (recipe.curriculum === "gradual") return 2 * depth * updates >= (depth - index) * totalSteps;
  if (recipe.curriculum === "rotational") return ((index + depth - (updates % depth)) % depth) % recipe.stride === 0;
  return true;
}

const EXPONENTS = { linear: 1, sqrt: 0.5, uniform: 0, "inverse-sqrt": -0.5, inverse: -1 } as const;

function layerSkipWeights(
  recipe: LayerSkip,
  exits: number[],
  depth: number,
  progress: RunProgress,
): Map<number, number> {
  const layers = [...exits.filter((layer) => inCurriculum(recipe, layer, depth, progress)), depth];
  let runningSum = 0;
  const raw = layers.map((layer) => {
    runningSum += layer;
    const weight = recipe.weighting === "sum" ? runningSum : layer ** EXPONENTS[recipe.weighting];
    return layer === depth ? weight : weight * recipe.exitScale;
  });
  const total = raw.reduce((sum, weight) => sum + weight, 0);
  return new Map(layers.map((layer, index) => [layer, (raw[index] as number) / total]));
}

/** The weight of each head's loss in one step, by layer. A head that sits the step out is absent. */
export function lossWeights(config: ExitConfig, depth: number, progress: RunProgress): Map<number, number> {
  if (config.layerSkip) return layerSkipWeights(config.layerSkip, config.layers, depth, progress);
  const elapsed = config.weightSteps === 0 ? 1 : Math.min(1, progress.updates / config.weightSteps);
  const share = config.weightSchedule === "cosine" ? (1 - Math.cos(Math.PI * elapsed)) / 2 : elapsed;
  const exits = config.layers.map((layer, index): [number, number] => {
    const initial = config.initialLossWeights?.[index] ?? 0;
    return [layer, initial + ((config.lossWeights?.[index] ?? 1) - initial) * share];
  });
  return new Map([...exits, [depth, 1]]);
}
