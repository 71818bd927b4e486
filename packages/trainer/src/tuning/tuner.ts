import { EarlyExitModel } from "@offramp/early-exit";
import { loadExitWeights, saveExits } from "@offramp/models";
import { Optimizer } from "@offramp/optimizer";
import { scoreBatches, sumOfLosses } from "../evaluate.js";
import type { LoopParts } from "../loop.js";
import { loadOptimizerState } from "../training-state.js";
import type { Examples, Sources } from "./examples.js";
import { loadFrozen, residentWeights } from "./frozen-backbone.js";
import { initialiseExits } from "./initialise.js";
import { liveDepth } from "./memory.js";
import { TuningObjective } from "./objective.js";
import { layoutOf, type TuningConfig } from "./resolve.js";
import { rankTokens, reducedVocabulary } from "./vocabulary.js";

/** Enough to rank a vocabulary. */
const MOST_COUNTED_TOKENS = 4e6;

export type Tuner = Omit<LoopParts, "store" | "log">;

function* sampleOf({ training, tokens, file }: Examples): Generator<Int32Array> {
  const stride = Math.ceil((training * file.shape.sequenceLength) / MOST_COUNTED_TOKENS);
  for (let index = 0; index < training; index += stride) yield tokens(index);
}

function validationOf(
  { ops, base, model }: Sources,
  examples: Examples,
  objective: TuningObjective,
  microBatchSize: number,
): Pick<Tuner, "validate" | "probe" | "lossOf"> {
  const { tokenizer, endTokens } = base;
  const sequences = Array.from({ length: examples.heldOut }, (_, index) => index);
  const batches = Array.from({ length: Math.ceil(sequences.length / microBatchSize) }, (_, batch) =>
    objective.storedBatch(sequences.slice(batch * microBatchSize, (batch + 1) * microBatchSize)),
  );
  const bytes = batches
    .flatMap(({ targets }) => [...targets])
    .reduce((sum, id) => sum + (endTokens.has(id) ? 0 : tokenizer.byteLength(id)), 0);
  return {
    validate: async (signal) => {
      const scores = await scoreBatches((batch) => objective.score(ops, batch), batches, {
        bytes,
        signal,
      });
      return scores.map((score) => (score.layer === model.layout.drafter?.layer ? { ...score, drafter: true } : score));
    },
    probe: () => sumOfLosses(objective.score(ops, objective.storedBatch([0]))),
    lossOf: (scores) => scores.slice(0, -1).reduce((sum, { loss }) => sum + loss, 0) / (scores.length - 1),
  };
}

/** Builds the heads on what they need of the backbone, new or from the folder `checkpoint`, for the time of `use`. */
export async function withTuner<Result>(
  sources: Sources,
  { config, examples, checkpoint }: { config: TuningConfig; examples: Examples; checkpoint?: string | undefined },
  use: (tuner: Tuner) => Promise<Result>,
): Promise<Result> {
  const { ops, base, identity } = sources;
  const { steps, microBatchSize, seed } = config.training;
  const ranking = rankTokens(sampleOf(examples), base.config.vocabSize);
  const vocabulary = reducedVocabulary(ranking, base.endTokens, config.exits.vocabSize);
  const model = new EarlyExitModel(base.config, layoutOf(config, vocabulary));
  const objective = new TuningObjective(model, config, examples, ranking);
  let optimizer: Optimizer | undefined;
  try {
    await loadFrozen(ops, base, residentWeights(model, liveDepth(model, config)));
    if (checkpoint) await loadExitWeights(checkpoint, ops, model);
    else await initialiseExits(ops, model, base, { init: config.exits.init, seed });
    if (!checkpoint && config.exits.init === "fitted") objective.fit(ops);
    optimizer = new Optimizer(ops, model.exitParameters, config.optimizer, steps);
    if (checkpoint) await loadOptimizerState(checkpoint, ops, optimizer);
    return await use({
      ...{ config, ops, model, objective, optimizer, microBatchSize },
      ...validationOf(sources, examples, objective, microBatchSize),
      parameterNorms: config.logging.parameterNorms,
      batchAt: (step) => objective.batchAt(step),
      valEvery: config.logging.valEvery ?? Math.max(100, Math.ceil(steps / 2)),
      saveWeights: (folder) => saveExits(folder, ops, model, identity),
    });
  } finally {
    optimizer?.dispose();
    model.dispose();
  }
}
