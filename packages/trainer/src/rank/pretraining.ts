import { fillingRoutes, type Mesh } from "@offramp/core-parallel";
import { EarlyExitModel, multiplicationsOf, Objective, planStages, type Stage } from "@offramp/early-exit";
import { InputError, type Ops } from "@offramp/kernels";
import type { TransformerConfig } from "@offramp/transformer";
import { sublayerCost } from "../config/parallel.js";
import type { RunConfig, ShapedConfig } from "../config/resolve.js";
import { fillWeights, loadCheckpoint } from "./load.js";
import { microBatchSpans } from "./micro-batches.js";
import { disposeTrainee, placeTrainee, type Trainee } from "./trainee.js";

export interface PretrainingJob {
  readonly architecture: TransformerConfig;
  readonly config: RunConfig;
  /** The folder to resume from. */
  readonly checkpoint: string | undefined;
}

/** One tensor rank's model, holding no weights, and its stages. It refuses a layout that does not suit the model. */
export function layOutPretraining(
  architecture: TransformerConfig,
  { exits, parallel, training }: ShapedConfig,
  microBatchSize: number,
  tensorRank: number = 0,
): { model: EarlyExitModel; stages: Stage[]; fillsBubbles: number[] | undefined } {
  const model = new EarlyExitModel(architecture, exits, { rank: tensorRank, size: parallel.tensor });
  const exitShare = exits.layerSkip?.curriculum === "rotational" ? 1 / exits.layerSkip.stride : 1;
  const stages = planStages(model.backbone, model.heads, parallel.pipeline, {
    sublayer: (sublayer) => sublayerCost(sublayer, training.seqLength),
    head: ({ parameters, layer }) => multiplicationsOf(parameters) * (layer < architecture.layers ? exitShare : 1),
  });
  if (!parallel.fillBubbles) return { model, stages, fillsBubbles: undefined };

  const fillsBubbles = stages.flatMap(({ heads }, stage) => (heads.length > 0 ? [stage] : []));
  const { warmUp, coolDown } = fillingRoutes(stages.length, fillsBubbles);
  const needed = stages.length + warmUp.length + coolDown.length;
  const found = microBatchSpans(training.batchSize, parallel.data, microBatchSize)[0]?.length ?? 0;
  if (found >= needed) return { model, stages, fillsBubbles };
  throw new InputError(
    `--fill-bubbles needs ${needed} micro-batches in a step, but there are ${found}. Raise --batch-size, or lower --micro-batch-size.`,
  );
}

export async function startPretraining(
  ops: Ops,
  mesh: Mesh,
  { architecture, config, checkpoint }: PretrainingJob,
): Promise<Trainee> {
  const { seed, steps: totalSteps, recompute, microBatchSize } = config.training;
  const { model, stages, fillsBubbles } = layOutPretraining(architecture, config, microBatchSize, mesh.tensor.rank);
  const { placing, ...placed } = placeTrainee(ops, mesh, { model, stages, learning: model.parameters }, config);
  try {
    if (checkpoint) await loadCheckpoint(placed, checkpoint);
    else await fillWeights(placed, (whole, target, firstRow) => whole.initialRows(seed, target, firstRow));
  } catch (error) {
    disposeTrainee(placed);
    throw error;
  }
  return {
    ...placed,
    fillsBubbles,
    objective: new Objective(model, config.exits, { seed, totalSteps, recompute, ...placing }),
  };
}
