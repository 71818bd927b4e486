import { EarlyExitModel, multiplicationsOf, parametersOfStage, planStages, type Stage } from "@offramp/early-exit";
import type { Parameter, TransformerConfig } from "@offramp/transformer";
import { sublayerCost } from "../config/parallel.js";
import { layoutOf, type ShapedTuning } from "./resolve.js";

/**
 * One tensor rank's model, holding no weights, and its stages. No layer above the deepest exit is in any, and with
 * distillation, which reads its states from disk, no layer at all. The last has the full model's head, to validate by.
 */
export function layOutTuning(
  architecture: TransformerConfig,
  config: ShapedTuning,
  { tensorRank = 0, vocabulary }: { tensorRank?: number; vocabulary?: number[] | undefined } = {},
): { model: EarlyExitModel; stages: Stage[] } {
  const { parallel, training, targets } = config;
  const model = new EarlyExitModel(architecture, layoutOf(config, vocabulary), {
    rank: tensorRank,
    size: parallel.tensor,
  });
  if (targets === "model") return { model, stages: [{ embeds: true, from: 0, to: 0, heads: model.heads }] };
  const stages = planStages(model.backbone, model.heads.slice(0, -1), parallel.pipeline, {
    sublayer: (sublayer) => sublayerCost(sublayer, training.seqLength),
    // Forward and backward, and for a weight that learns its gradient too.
    head: ({ parameters }) =>
      2 * multiplicationsOf(parameters) +
      multiplicationsOf(parameters.filter((one) => model.exitParameters.includes(one))),
  });
  const last = stages.at(-1) as Stage;
  return { model, stages: stages.with(-1, { ...last, heads: [...last.heads, ...model.heads.slice(-1)] }) };
}

/** What a stage holds of the backbone. */
export function residentWeights({ backbone }: EarlyExitModel, stage: Stage): Parameter[] {
  const read = parametersOfStage(backbone, stage);
  return backbone.parameters.filter((parameter) => read.has(parameter));
}
