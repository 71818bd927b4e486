import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { InputError, secondsIn, writeFolderAtomically } from "@offramp/base";
import type { Checkpoint, CheckpointStore } from "@offramp/checkpoint";
import { keepModel } from "./bases.js";
import type { ParsedSettings } from "./config/schema.js";
import { DivergenceError, LossHistory } from "./divergence.js";
import type { StepOutcome } from "./rank/step.js";
import type { ExitScore, Sample, TrainRecord, ValidationRecord } from "./records/metrics.js";
import { type RunLog, readMetrics } from "./records/run-log.js";
import { writeTimeline } from "./records/timeline.js";

/** Where a user's own logger or search plugs in. The loop waits for a hook's promise. */
export interface LoopHooks {
  readonly onStep?: (record: TrainRecord) => void | Promise<void>;
  readonly onValidation?: (record: ValidationRecord) => void | Promise<void>;
  readonly onSave?: (checkpoint: Checkpoint) => void | Promise<void>;
  /** Aborting it makes the run finish its step, save and return. */
  readonly signal?: AbortSignal;
}

export interface LoopParts {
  readonly folder: string;
  readonly config: Pick<ParsedSettings, "saving"> & {
    readonly training: { readonly steps: number; readonly patience?: number | undefined };
  };
  readonly store: CheckpointStore;
  readonly log: RunLog;
  readonly valEvery: number;
  readonly vocabSize: number;
  step(step: number): Promise<StepOutcome>;
  /** The loss that the step would record, with the weights as they are now. It changes nothing. */
  lossAt(step: number): Promise<number>;
  /** Rejects with the signal's reason if it aborts. */
  validate(signal: AbortSignal | undefined): Promise<ExitScore[]>;
  /** Scores the final weights, as `validate` does. */
  readonly test?:
    | { readonly dataHash: string; score(signal: AbortSignal | undefined): Promise<ExitScore[]> }
    | undefined;
  readonly sample?: (() => Promise<Sample[] | undefined>) | undefined;
  /** The loss by which the best checkpoint is chosen. */
  lossOf(validation: readonly ExitScore[]): number;
  /** Scores one sequence, just before that step. */
  probe(step: number): Promise<ExitScore[]>;
  /** Fills an empty folder. A checkpoint holds what `model/` would, and the optimizer's state. */
  save(folder: string, kind: "checkpoint" | "model"): Promise<void>;
  load(checkpoint: string): Promise<void>;
}

export interface LoopEnd {
  /** The last that was saved. */
  readonly step: number;
  readonly finished: boolean;
  /** Of a run that has stopped early: the step whose weights it kept. */
  readonly bestStep?: number | undefined;
}

function nonFinite(values: Record<string, number>): string | undefined {
  const found = Object.entries(values).find(([, value]) => !Number.isFinite(value));
  return found && `${found[0]} is ${found[1]}`;
}

/** Trains from `resumed`, or from the start, until the signal or the last step, and after that writes `model/`. */
export async function runLoop(parts: LoopParts, resumed: Checkpoint | undefined, hooks: LoopHooks): Promise<LoopEnd> {
  const { config, store, log, valEvery } = parts;
  const { signal } = hooks;
  const { steps, patience = Number.POSITIVE_INFINITY } = config.training;
  const { every, keep } = config.saving;
  let saved = resumed;
  let latest: StepOutcome | undefined;
  let savedAt = performance.now();
  let step = resumed?.step ?? 0;
  let best = await store.open("best");
  const hasStalled = (): boolean =>
    step === log.lastValidation?.step && step - (best?.step ?? step) >= patience * valEvery;
  const unlessAborted = (scoring: Promise<ExitScore[]> | undefined): Promise<ExitScore[] | undefined> | undefined =>
    scoring?.catch((error: unknown) => {
      if (!signal?.aborted || error !== signal.reason) throw error;
      return undefined;
    });

  const requireFinite = (values: Record<string, number>): void => {
    const problem = nonFinite(values);
    if (problem) throw new DivergenceError(problem, step, saved);
  };

  const history = new LossHistory(parts.vocabSize, steps);
  for await (const record of readMetrics(parts.folder)) if (record.type === "train") history.add(record);

  /** A step's loss says nothing of the weights that its update left, so they are tried. */
  const problemOfWeights = async (): Promise<string | undefined> => {
    const scores = await parts.probe(step + 1);
    requireFinite({ "the loss after the update": scores.reduce((sum, { loss }) => sum + loss, 0) });
    return history.problem(parts.lossOf(scores), parts.lossAt);
  };

  const save = async (score: number | undefined): Promise<void> => {
    log.sync();
    saved = await store.save(step, (folder) => parts.save(folder, "checkpoint"), { score });
    if (latest) await writeTimeline(parts.folder, step, latest.timelines);
    await store.prune({ keep, current: step });
    savedAt = performance.now();
    await hooks.onSave?.(saved);
  };

  const validateIfDue = async (): Promise<number | undefined> => {
    if (step === log.lastValidation?.step || (step % valEvery !== 0 && step !== steps)) return undefined;
    const exits = await unlessAborted(parts.validate(signal));
    if (!exits) return undefined;
    const score = parts.lossOf(exits);
    requireFinite({ "the validation loss": score });
    const samples = await parts.sample?.();
    const validation: ValidationRecord = { type: "val", step, exits, ...(samples && { samples }) };
    log.append(validation);
    await hooks.onValidation?.(validation);
    return score;
  };

  const validateAndSave = async (): Promise<void> => {
    const score = await validateIfDue();
    // Signal handlers run only when the event loop turns.
    await setImmediate();
    if (score === undefined && saved?.step === step) return;
    const isBest = score !== undefined && score < (best?.score ?? Number.POSITIVE_INFINITY);
    const isDue =
      typeof every === "number" ? step % every === 0 : performance.now() - savedAt >= 1000 * secondsIn(every);
    const isLast = (): boolean => step === steps || hasStalled() || Boolean(signal?.aborted);
    if (!isBest && !isDue && !isLast() && !history.hasStayedHigh) return;
    // Bad weights must not displace good ones. In a spike they go unsaved, and the run has time to recover.
    const problem = await problemOfWeights();
    if (problem && (isLast() || history.hasStayedHigh)) throw new DivergenceError(problem, step, saved);
    if (problem) return;
    if (step === steps && steps > 0 && history.skippedSteps === steps)
      throw new DivergenceError(
        "every fp16 gradient has overflowed",
        step,
        saved,
        "a lower optimizer.lossScale.initial",
      );
    await save(score);
    if (isBest) best = saved;
  };

  // A kill may have come between a save and its pruning.
  if (resumed) await store.prune({ keep, current: step });
  // A stop does not wait for a validation, so the step that was saved may still owe one.
  if (resumed || steps === 0) await validateAndSave();
  const model = join(parts.folder, "model");
  // From the next checkpoint on, the run's name means newer weights than those that other runs began on.
  if (step < steps && !hasStalled()) await keepModel(parts.folder, model);
  while (step < steps && !hasStalled() && !signal?.aborted) {
    latest = await parts.step(++step);
    const { record } = latest;
    const exitLosses = Object.entries(record.exitLoss).map(([layer, loss]) => [`the loss of exit ${layer}`, loss]);
    const losses = { "the loss": record.loss, ...Object.fromEntries(exitLosses) };
    // The first loss comes before any update, so the learning rate has no part in it.
    if (step === 1 && nonFinite(losses)) {
      const cause = record.lossScale ? "overflow in fp16. Use --precision bf16" : "are damaged";
      throw new InputError(`Before any training, ${nonFinite(losses)}: the model's weights ${cause}.`);
    }
    requireFinite(losses);
    // An fp16 gradient may overflow, as long as there is a lower loss scale to try.
    if ((record.lossScale ?? 1) === 1) requireFinite({ "the gradient norm": record.gradNorm });
    log.append(record);
    history.add(record);
    await hooks.onStep?.(record);
    await validateAndSave();
  }
  const kept = step < steps && hasStalled() ? best : undefined;
  if (!kept && log.lastValidation?.step !== steps) return { step, finished: false };
  if (kept) await parts.load(kept.path);
  if (parts.test && !log.testOf(step, parts.test.dataHash)) {
    const exits = await unlessAborted(parts.test.score(signal));
    if (!exits) return { step, finished: false };
    log.append({ type: "test", step, dataHash: parts.test.dataHash, exits });
  }
  await writeFolderAtomically(model, async (draft) => {
    await parts.save(draft, "model");
    await keepModel(parts.folder, model, draft);
  });
  return { step, finished: true, bestStep: kept?.step };
}
