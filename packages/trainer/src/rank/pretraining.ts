import { InputError, refuseIf } from "@offramp/base";
import { fillingRoutes, type Mesh } from "@offramp/core-parallel";
import {
  EarlyExitModel,
  type ExitLayout,
  multiplicationsOf,
  Objective,
  planStages,
  type Stage,
} from "@offramp/early-exit";
import type { Ops } from "@offramp/kernels";
import type { TransformerConfig } from "@offramp/transformer";
import { sublayerCost } from "../config/parallel.js";
import type { Completed, CourseConfig } from "../config/resolve.js";
import { fillFromOrigin, type Origin } from "../finetuning/origin.js";
import { fillWeights, loadCheckpoint } from "./load.js";
import { microBatchSpans } from "./micro-batches.js";
import { disposeTrainee, placeTrainee, type Trainee } from "./trainee.js";

export interface PretrainingJob {
  readonly architecture: TransformerConfig;
  readonly config: Completed<CourseConfig>;
  /** The model to start from, if not a random one. */
  readonly origin?: Origin | undefined;
  /** The folder to resume from. */
  readonly checkpoint: string | undefined;
}

/** One tensor rank's model, holding no weights, and its stages. It refuses a layout that does not suit the model. */
export function layOutPretraining(
  { architecture, origin }: Pick<PretrainingJob, "architecture" | "origin">,
  { exits, parallel, training }: CourseConfig,
  microBatchSize: number,
  tensorRank: number = 0,
): { model: EarlyExitModel; stages: Stage[]; fillsBubbles: number[] | undefined } {
  const layout: ExitLayout = { ...exits, ...origin?.drafting };
  refuseIf(
    layout.drafter && (parallel.pipeline > 1 || (parallel.sequence && parallel.tensor > 1)),
    "The model's drafter reads the last layer's states, so it cannot train with --pipeline-parallel or --sequence-parallel. Leave it out of --exits.",
  );
  const model = new EarlyExitModel(architecture, layout, { rank: tensorRank, size: parallel.tensor });
  const exitShare = exits.layerSkip?.curriculum === "rotational" ? 1 / exits.layerSkip.stride : 1;
  const stages = planStages(model.backbone, model.heads, parallel.pipeline, {
    sublayer: (sublayer) => sublayerCost(sublayer, training.seqLength),
    head: ({ parameters, layer }) => multiplicationsOf(parameters) * (layer < architecture.layers ? exitShare : 1),
  });
  if (!parallel.fillBubbles || parallel.pipeline < 3) return { model, stages, fillsBubbles: undefined };

  const fillsBubbles = stages.flatMap(({ heads }, stage) => (heads.length > 0 ? [stage] : []));
  const { warmUp, coolDown } = fillingRoutes(stages.length, fillsBubbles);
  const needed = stages.length + warmUp.length + coolDown.length;
  const found = microBatchSpans(training.batchSize, parallel.data, microBatchSize)[0]?.length ?? 0;
  if (found >= needed) return { model, stages, fillsBubbles };
  throw new InputError(
    `--fill-bubbles needs ${needed} micro-batches in a step, but there are ${found}. Raise --batch-size, or lower --micro-batch-size.`,
  );
}

export async function startPretraining(ops: Ops, mesh: Mesh, job: PretrainingJob): Promise<Trainee> {
  const { config, origin, checkpoint } = job;
  const { seed, steps: totalSteps, recompute, microBatchSize } = config.training;
  const { model, stages, fillsBubbles } = layOutPretraining(job, config, microBatchSize, mesh.tensor.rank);
  const { placing, ...placed } = placeTrainee(ops, mesh, { model, stages, learning: model.parameters }, config);
  try {
    if (checkpoint) await loadCheckpoint(placed, checkpoint);
    else if (origin) await fillFromOrigin(placed, origin, seed);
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
