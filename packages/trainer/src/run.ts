import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { InputError } from "@offramp/base";
import { type Checkpoint, CheckpointStore } from "@offramp/checkpoint";
import type { Progress } from "@offramp/data";
import type { BackendName } from "@offramp/kernels";
import type { LocateOptions } from "@offramp/models";
import { type AssessmentHooks, assessAfterTraining, type FinishedRun } from "./assessment/assess.js";
import type { Assessment } from "./assessment/assessment-file.js";
import { keepModel } from "./bases.js";
import type { LoopEnd, LoopHooks } from "./loop.js";
import type { TestRecord, ValidationRecord } from "./records/metrics.js";
import { describeLostMetrics, metricsPath } from "./records/metrics-file.js";
import { RunLog, readMetrics } from "./records/run-log.js";
import { type RunSummary, writeReport } from "./report/report.js";
import { type RunFile, writeRunFile } from "./run-file.js";
import { refuseNewerOutputs, removeLitter, setOutputsAside } from "./run-folder.js";
import type { RunLock } from "./run-lock.js";

export interface RunStart {
  readonly folder: string;
  /** Steps already taken: 0 for a new run, and `steps` for a finished one. */
  readonly step: number;
  readonly steps: number;
  readonly backend: BackendName;
  /** Labels and their values: the model, the data and the device really in use. */
  readonly facts: Readonly<Record<string, string>>;
}

export interface RunHooks extends LoopHooks, Pick<AssessmentHooks, "loadGenerator" | "onAssess"> {
  /** Hears what a user should be told, such as that the slow backend is in use. */
  readonly onNotice?: (message: string) => void;
  readonly onData?: (progress: Progress) => void;
  readonly onDownload?: LocateOptions["onDownload"];
  readonly onStart?: (start: RunStart) => void;
}

export interface RunResult {
  readonly status: "finished" | "interrupted";
  readonly folder: string;
  /** The steps taken in all. */
  readonly step: number;
  /** The model folder, once the run is finished. */
  readonly model: string | undefined;
  readonly report: string;
  /** The latest or, if the run stopped early, the best. */
  readonly validation: ValidationRecord | undefined;
  /** Of the finished model, if the data has a test split. */
  readonly test?: TestRecord | undefined;
  /** If the run stopped early: the step whose weights the model has. */
  readonly bestStep?: number | undefined;
  /** What the exits buy, once the run is finished. */
  readonly assessment?: Assessment | undefined;
  /** In a job that `mpirun` or `srun` started: of a process above rank 0. It has had no hook called, and should print nothing. */
  readonly rank?: number;
}

export interface Checkpoints {
  readonly store: CheckpointStore;
  /** The last that is sound. */
  readonly resumed: Checkpoint | undefined;
}

export interface Run extends Checkpoints {
  readonly folder: string;
  readonly lock: RunLock;
  /** What run.json is to say. */
  readonly file: RunFile<{ readonly training: { readonly steps: number } }>;
  readonly earlier: RunFile<unknown> | undefined;
  readonly backend: BackendName;
  readonly facts: RunStart["facts"];
  /** If there is test data. */
  readonly testHash?: string | undefined;
  /** The names of the files in a complete `model/`. */
  readonly modelFiles: readonly string[];
  /** How to calibrate and measure the finished model, if it has exits. */
  readonly assessing?: Pick<FinishedRun, "config" | "heldOut"> | undefined;
  readonly team: { dismiss(): Promise<void> };
  /** Runs the loop and, if that finishes, writes the model. */
  train(log: RunLog): Promise<LoopEnd>;
}

export async function openCheckpoints(folder: string, { onNotice }: RunHooks): Promise<Checkpoints> {
  await refuseNewerOutputs(folder, onNotice);
  const store = new CheckpointStore(join(folder, "checkpoints"));
  const resumed = await store.open("last", ({ path }, why) =>
    onNotice?.(`Skipping the damaged checkpoint ${path}: ${why}.`),
  );
  return { store, resumed };
}

async function validationAt(folder: string, step: number): Promise<ValidationRecord | undefined> {
  for await (const record of readMetrics(folder)) if (record.type === "val" && record.step === step) return record;
  return undefined;
}

/** Trains whatever steps remain, and writes whatever outputs are missing. */
export async function carryOut(run: Run, hooks: RunHooks): Promise<RunResult> {
  const { folder, lock, file, facts, earlier, resumed } = run;
  const { config } = file;
  const { steps } = config.training;
  const modelFolder = join(folder, "model");
  // An incomplete model folder is written again, but only from a checkpoint that is as far on.
  const canRewrite = (resumed?.step ?? 0) >= (earlier?.modelStep ?? 0);
  const hasModel = canRewrite
    ? run.modelFiles.every((name) => existsSync(join(modelFolder, name)))
    : existsSync(modelFolder);
  const modelStep = hasModel ? earlier?.modelStep : undefined;
  if (modelStep !== undefined && modelStep < steps && !resumed) {
    throw new InputError(
      `The run in ${folder} has no checkpoint left, so it cannot be extended. Choose another --out.`,
    );
  }
  const report = async (status: RunSummary["status"]): Promise<string> => {
    lock.check();
    return writeReport(folder, {
      name: basename(resolve(folder)),
      status,
      totalSteps: steps,
      bestStep: end.bestStep,
      facts,
      config,
      isFrozen: run.file.command === "tune-exits",
    });
  };

  let end: LoopEnd =
    modelStep === steps ? { step: steps, finished: true } : { step: resumed?.step ?? 0, finished: false };
  const isFresh = !resumed && !end.finished;
  lock.check();
  await removeLitter(folder);
  if (isFresh && (await run.store.list()).length > 0) {
    const aside = await setOutputsAside(folder);
    hooks.onNotice?.(`No checkpoint is sound, so the run starts again. Its files are now in ${aside}.`);
  }
  // Runs that started from these checkpoints before `began` was recorded did not have them kept.
  if (earlier && !earlier.began) for (const { path } of await run.store.list()) await keepModel(folder, path);
  await writeRunFile(folder, { ...file, modelStep, stoppedAt: hasModel ? earlier?.stoppedAt : undefined });
  hooks.onStart?.({ folder, step: end.step, steps, backend: run.backend, facts });
  const outcome = (reportPath: string, validation?: ValidationRecord): RunResult => ({
    status: end.finished ? "finished" : "interrupted",
    folder,
    step: end.step,
    model: end.finished ? modelFolder : undefined,
    report: reportPath,
    validation,
  });
  const lost = isFresh ? undefined : await describeLostMetrics(folder, end.step);
  if (lost) hooks.onNotice?.(lost);
  // Without the metrics, the report and TensorBoard's events are the last copies of the history.
  if (end.finished && !existsSync(metricsPath(folder))) {
    const path = join(folder, "report.html");
    return outcome(existsSync(path) ? path : await report("finished"));
  }

  const log = await RunLog.open(folder, end.step, isFresh, lock);
  try {
    const owesTest = run.testHash && resumed?.step === end.step && !log.testOf(end.step, run.testHash);
    if (!end.finished || owesTest) end = await run.train(log);
  } catch (error) {
    // The first failure is the one to tell of.
    await report("failed").catch(() => undefined);
    throw error;
  } finally {
    log.close();
  }
  const { bestStep } = end;
  lock.check();
  if (end.finished)
    await writeRunFile(folder, { ...file, modelStep: bestStep ?? steps, stoppedAt: bestStep && end.step });
  await run.team.dismiss();
  const { assessment, interrupted } =
    end.finished && run.assessing
      ? await assessAfterTraining({ ...run.assessing, folder, step: bestStep ?? steps }, hooks)
      : {};
  const result = outcome(
    await report(end.finished ? "finished" : "interrupted"),
    bestStep ? await validationAt(folder, bestStep) : log.lastValidation,
  );
  const test = log.testOf(end.step, run.testHash);
  return { ...result, test, bestStep, assessment, status: interrupted ? "interrupted" : result.status };
}
