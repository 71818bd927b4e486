import { writeFolderAtomically } from "@offramp/checkpoint";
import { type Corpus, openCorpus, Sampler } from "@offramp/data";
import { EarlyExitModel, Objective } from "@offramp/early-exit";
import { type Backend, InputError, openBackend } from "@offramp/kernels";
import { loadWeights, openTokenizer, saveModel } from "@offramp/models";
import { Optimizer } from "@offramp/optimizer";
import { type HeldOutSequence, heldOutWindows } from "./assessment/held-out.js";
import { completeConfig, type RunConfig } from "./config/resolve.js";
import type { PretrainSettings } from "./config/schema.js";
import { corpusOptions } from "./corpus-options.js";
import { scoreStream, sumOfLosses } from "./evaluate.js";
import { type LoopEnd, runLoop } from "./loop.js";
import { memoryProblem } from "./memory.js";
import { epochsOf, overfittingNotice, validationInterval } from "./overfitting.js";
import { makePlan, type Plan } from "./plan.js";
import type { ExitScore } from "./records/metrics.js";
import type { RunLog } from "./records/run-log.js";
import { type Checkpoints, carryOut, openCheckpoints, type RunHooks, type RunResult } from "./run.js";
import { checkContinues } from "./run-file.js";
import { modelFilesOf } from "./run-folder.js";
import { loadOptimizerState } from "./training-state.js";
import { validationSet } from "./validation.js";

interface Pretraining extends Plan, Checkpoints {
  readonly config: RunConfig;
  readonly backend: Backend;
  readonly corpus: Corpus;
  readonly sampler: Sampler;
}

/**
 * Trains a new model, or resumes the run that is in its folder. If the signal aborts while the data is still being
 * prepared, there is nothing to save, and the promise rejects with the signal's reason.
 */
export async function pretrain(settings: PretrainSettings, hooks: RunHooks = {}): Promise<RunResult> {
  const plan = await makePlan(settings, hooks);
  const { folder, config: shaped, memory, earlier } = plan;
  const { onNotice } = hooks;
  if (!shaped.data) throw new InputError("There is nothing to train on. Give --data a file or a folder of text.");
  const backend = await openBackend({ ...shaped, precision: shaped.training.precision ?? "fastest", onNotice });
  const tooLarge = backend.onHost && memoryProblem(memory);
  if (tooLarge) throw new InputError(tooLarge);

  const { store, resumed } = await openCheckpoints(folder, hooks);
  const { seqLength: sequenceLength, seed } = shaped.training;
  const corpus = await openCorpus({
    ...corpusOptions(shaped.data, shaped, hooks),
    tokenizer:
      plan.tokenizer ?? (resumed ? await openTokenizer(resumed.path) : { vocabSize: plan.architecture.vocabSize }),
  });
  try {
    const sampler = new Sampler(corpus.train, { sequenceLength, seed });
    const found = { precision: backend.precision, microBatchSize: memory.microBatchSize };
    const config = completeConfig(shaped, { ...found, samplesPerEpoch: sampler.samplesPerEpoch });
    if (earlier) checkContinues(earlier, config, corpus.hash, folder);
    const run = { ...plan, config, backend, corpus, sampler, store, resumed };
    const heldOut = (): HeldOutSequence[] =>
      heldOutWindows(corpus.validation, sequenceLength, config.calibration.tokens);
    return await carryOut(
      {
        ...run,
        file: { command: "pretrain", config, dataHash: corpus.hash },
        facts: factsOf(run),
        modelFiles: modelFilesOf(config.exits),
        assessing: config.exits.layers.length > 0 ? { config, heldOut } : undefined,
        train: (log, modelFolder) => train(run, log, modelFolder, hooks),
      },
      hooks,
    );
  } finally {
    corpus.close();
  }
}

function factsOf({ config, architecture, memory, backend, corpus }: Pretraining): Record<string, string> {
  const count = (number: number): string => number.toLocaleString("en-US");
  const { exits, training, optimizer } = config;
  const epochs = epochsOf(config, corpus.train.length);
  const leftOut = corpus.skipped > 0 ? `; ${count(corpus.skipped)} empty records, hidden files or runs left out` : "";
  return {
    Model: `${config.model.arch}, ${architecture.layers} layers of width ${architecture.hidden}, ${count(memory.parameters)} parameters`,
    Exits: exits.layers.length > 0 ? `${exits.head} heads at layers ${exits.layers.join(", ")}` : "none",
    Data: `${count(corpus.train.length)} training and ${count(corpus.validation.length)} validation tokens, vocabulary of ${count(corpus.tokenizer.vocabSize)}${leftOut}`,
    Training: `${count(training.steps)} steps of ${training.batchSize} x ${training.seqLength} tokens (${count(Number(epochs.toPrecision(2)))} epochs), ${optimizer.kind} at ${optimizer.lr}`,
    Device: `${backend.name} backend on ${backend.device}, ${backend.precision}`,
  };
}

/** Builds the model, runs the loop and, if that finishes, writes the model. */
async function train(run: Pretraining, log: RunLog, modelFolder: string, hooks: RunHooks): Promise<LoopEnd> {
  const { config, backend: ops, corpus, sampler, store, resumed } = run;
  const { steps, batchSize, microBatchSize, seqLength: sequenceLength, seed, recompute } = config.training;
  const { tokenizer } = corpus;
  const notice = overfittingNotice(config, corpus.train.length);
  if (notice) hooks.onNotice?.(notice);
  const model = new EarlyExitModel(run.architecture, config.exits);
  const saveWeights = (folder: string): Promise<void> => saveModel(folder, ops, model, tokenizer);
  let optimizer: Optimizer | undefined;
  try {
    if (resumed) await loadWeights(resumed.path, ops, model);
    else model.initialise(ops, seed);
    optimizer = new Optimizer(ops, model.parameters, config.optimizer, steps);
    if (resumed) await loadOptimizerState(resumed.path, ops, optimizer);
    const { stream, bytes } = validationSet(corpus, config.valTokens);
    const end = await runLoop(
      {
        ...{ config, store, log, ops, model, optimizer, microBatchSize },
        objective: new Objective(model, config.exits, { seed, totalSteps: steps, recompute }),
        parameterNorms: config.logging.parameterNorms,
        batchAt: (at) => sampler.batch((at - 1) * batchSize, batchSize),
        valEvery: validationInterval(config, corpus.train.length),
        validate: (signal) =>
          scoreStream((batch) => model.score(ops, batch), stream, { sequenceLength, bytes, signal }),
        lossOf: (validation) => (validation.at(-1) as ExitScore).loss,
        probe: (at) => sumOfLosses(model.score(ops, sampler.batch((at - 1) * batchSize, 1))),
        saveWeights,
      },
      resumed,
      hooks,
    );
    if (end.finished) await writeFolderAtomically(modelFolder, saveWeights);
    return end;
  } finally {
    optimizer?.dispose();
    model.dispose();
  }
}
