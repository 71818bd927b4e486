import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { type Checkpoint, CheckpointStore, writeFolderAtomically } from "@offramp/checkpoint";
import { type Corpus, defaultCacheDir, openCorpus, type Progress, Sampler } from "@offramp/data";
import { EarlyExitModel, Objective } from "@offramp/early-exit";
import { type Backend, type BackendName, InputError, openBackend } from "@offramp/kernels";
import { loadWeights, openTokenizer, saveModel } from "@offramp/models";
import { Optimizer } from "@offramp/optimizer";
import { type AssessmentHooks, assessAfterTraining } from "./assessment/assess.js";
import type { Assessment } from "./assessment/assessment-file.js";
import { type HeldOutSequence, heldOutWindows } from "./assessment/held-out.js";
import { completeConfig, type RunConfig } from "./config/resolve.js";
import type { PretrainSettings } from "./config/schema.js";
import { scoreStream } from "./evaluate.js";
import { type LoopEnd, type LoopHooks, runLoop } from "./loop.js";
import { memoryProblem } from "./memory.js";
import { epochsOf, overfittingNotice, validationInterval } from "./overfitting.js";
import { makePlan, type Plan, type PlanHooks } from "./plan.js";
import type { ValidationRecord } from "./records/metrics.js";
import { metricsPath } from "./records/metrics-file.js";
import { RunLog } from "./records/run-log.js";
import { type RunSummary, writeReport } from "./report/report.js";
import { checkContinues, writeRunFile } from "./run-file.js";
import { isWholeModel, setOutputsAside } from "./run-folder.js";
import { loadOptimizerState } from "./training-state.js";
import { validationSet } from "./validation.js";

export interface RunStart {
  readonly folder: string;
  /** Steps already taken: 0 for a new run, and `steps` for a finished one. */
  readonly step: number;
  readonly steps: number;
  readonly backend: BackendName;
  /** Labels and their values: the model, the data and the device really in use. */
  readonly facts: Readonly<Record<string, string>>;
}

export interface PretrainHooks extends LoopHooks, Pick<AssessmentHooks, "loadGenerator" | "onAssess"> {
  /** Hears what a user should be told, such as that the slow backend is in use. */
  readonly onNotice?: (message: string) => void;
  readonly onData?: (progress: Progress) => void;
  readonly onDownload?: PlanHooks["onDownload"];
  readonly onStart?: (start: RunStart) => void;
}

export interface PretrainResult {
  readonly status: "finished" | "interrupted";
  readonly folder: string;
  /** The steps taken in all. */
  readonly step: number;
  /** A Hugging Face model folder, once the run is finished. */
  readonly model: string | undefined;
  readonly report: string;
  /** The latest. */
  readonly validation: ValidationRecord | undefined;
  /** What the exits buy, once the run is finished. */
  readonly assessment?: Assessment | undefined;
}

interface Run extends Plan {
  readonly config: RunConfig;
  readonly backend: Backend;
  readonly corpus: Corpus;
  readonly sampler: Sampler;
  readonly store: CheckpointStore;
  readonly resumed: Checkpoint | undefined;
}

/**
 * Trains a new model, or resumes the run that is in its folder. If the signal aborts while the data is still being
 * prepared, there is nothing to save, and the promise rejects with the signal's reason.
 */
export async function pretrain(settings: PretrainSettings, hooks: PretrainHooks = {}): Promise<PretrainResult> {
  const plan = await makePlan(settings, hooks);
  const { folder, config: shaped, memory, earlier } = plan;
  const { onNotice, signal } = hooks;
  if (!shaped.data) throw new InputError("There is nothing to train on. Give --data a file or a folder of text.");
  const backend = await openBackend({ ...shaped, precision: shaped.training.precision ?? "fastest", onNotice });
  const tooLarge = backend.onHost && memoryProblem(memory);
  if (tooLarge) throw new InputError(tooLarge);

  const store = new CheckpointStore(join(folder, "checkpoints"));
  const resumed = await store.open("last", ({ path }, why) =>
    onNotice?.(`Skipping the damaged checkpoint ${path}: ${why}.`),
  );
  const { seqLength: sequenceLength, seed } = shaped.training;
  const corpus = await openCorpus({
    paths: shaped.data,
    validationPaths: shaped.valData,
    validationFraction: shaped.valFraction,
    textField: shaped.textField,
    tokenizer:
      plan.tokenizer ?? (resumed ? await openTokenizer(resumed.path) : { vocabSize: plan.architecture.vocabSize }),
    cacheDir: shaped.cacheDir ?? defaultCacheDir(),
    sequenceLength,
    seed,
    onProgress: (progress) => {
      signal?.throwIfAborted();
      hooks.onData?.(progress);
    },
  });
  try {
    const sampler = new Sampler(corpus.train, { sequenceLength, seed });
    const found = { precision: backend.precision, microBatchSize: memory.microBatchSize };
    const config = completeConfig(shaped, { ...found, samplesPerEpoch: sampler.samplesPerEpoch });
    if (earlier) checkContinues(earlier, config, corpus.hash, folder);
    return await carryOut({ ...plan, config, backend, corpus, sampler, store, resumed }, hooks);
  } finally {
    corpus.close();
  }
}

function factsOf({ config, architecture, memory, backend, corpus }: Run): Record<string, string> {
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

/** Trains whatever steps remain, and writes whatever outputs are missing. */
async function carryOut(run: Run, hooks: PretrainHooks): Promise<PretrainResult> {
  const { folder, config, corpus, earlier, resumed } = run;
  const { steps } = config.training;
  const modelFolder = join(folder, "model");
  // An incomplete model folder is written again, but only from a checkpoint that is as far on.
  const canRewrite = (resumed?.step ?? 0) >= (earlier?.modelStep ?? 0);
  const hasModel = canRewrite ? isWholeModel(modelFolder, config.exits) : existsSync(modelFolder);
  const modelStep = hasModel ? earlier?.modelStep : undefined;
  if (modelStep !== undefined && modelStep < steps && !resumed) {
    throw new InputError(
      `The run in ${folder} has no checkpoint left, so it cannot be extended. Choose another --out.`,
    );
  }
  const facts = factsOf(run);
  const report = (status: RunSummary["status"]): Promise<string> =>
    writeReport(folder, { name: basename(resolve(folder)), status, totalSteps: steps, facts, config });

  let end: LoopEnd =
    modelStep === steps ? { step: steps, finished: true } : { step: resumed?.step ?? 0, finished: false };
  if (end.step === 0 && (await run.store.list()).length > 0) {
    const aside = await setOutputsAside(folder);
    hooks.onNotice?.(`No checkpoint is sound, so the run starts again. Its files are now in ${aside}.`);
  }
  await mkdir(folder, { recursive: true });
  await writeRunFile(folder, { config, dataHash: corpus.hash, modelStep });
  hooks.onStart?.({ folder, step: end.step, steps, backend: run.backend.name, facts });
  const outcome = (reportPath: string, validation?: ValidationRecord): PretrainResult => ({
    status: end.finished ? "finished" : "interrupted",
    folder,
    step: end.step,
    model: end.finished ? modelFolder : undefined,
    report: reportPath,
    validation,
  });
  // Without the metrics, the report and TensorBoard's events are the last copies of the history.
  if (end.finished && !existsSync(metricsPath(folder))) {
    const path = join(folder, "report.html");
    return outcome(existsSync(path) ? path : await report("finished"));
  }

  const log = await RunLog.open(folder, end.step);
  try {
    if (!end.finished) end = await train(run, log, modelFolder, hooks);
  } catch (error) {
    // The first failure is the one to tell of.
    await report("failed").catch(() => undefined);
    throw error;
  } finally {
    log.close();
  }
  if (end.finished) await writeRunFile(folder, { config, dataHash: corpus.hash, modelStep: steps });
  const heldOut = (): HeldOutSequence[] =>
    heldOutWindows(corpus.validation, config.training.seqLength, config.calibration.tokens);
  const { assessment, interrupted } =
    end.finished && config.exits.layers.length > 0
      ? await assessAfterTraining({ folder, step: steps, config, heldOut }, hooks)
      : {};
  const result = outcome(await report(end.finished ? "finished" : "interrupted"), log.lastValidation);
  return { ...result, assessment, status: interrupted ? "interrupted" : result.status };
}

/** Builds the model, runs the loop and, if that finishes, writes the model. */
async function train(run: Run, log: RunLog, modelFolder: string, hooks: PretrainHooks): Promise<LoopEnd> {
  const { config, backend: ops, corpus, sampler, store, resumed } = run;
  const { steps, batchSize, microBatchSize, seqLength: sequenceLength, seed, recompute } = config.training;
  const { tokenizer } = corpus;
  const notice = overfittingNotice(config, corpus.train.length);
  if (notice) hooks.onNotice?.(notice);
  const model = new EarlyExitModel(run.architecture, config.exits);
  let optimizer: Optimizer | undefined;
  try {
    if (resumed) await loadWeights(resumed.path, ops, model);
    else model.initialise(ops, seed);
    optimizer = new Optimizer(ops, model.parameters, config.optimizer, steps);
    if (resumed) await loadOptimizerState(resumed.path, ops, optimizer);
    const { stream, bytes } = validationSet(corpus, config.valTokens);
    const end = await runLoop(
      {
        ...{ config, store, log, ops, model, tokenizer, optimizer, microBatchSize },
        objective: new Objective(model, config.exits, { seed, totalSteps: steps, recompute }),
        parameterNorms: config.logging.parameterNorms,
        batchAt: (at) => sampler.batch((at - 1) * batchSize, batchSize),
        valEvery: validationInterval(config, corpus.train.length),
        validate: (signal) =>
          scoreStream((batch) => model.score(ops, batch), stream, { sequenceLength, bytes, signal }),
      },
      resumed,
      hooks,
    );
    if (end.finished) await writeFolderAtomically(modelFolder, (draft) => saveModel(draft, ops, model, tokenizer));
    return end;
  } finally {
    optimizer?.dispose();
    model.dispose();
  }
}
