import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { backendOptions, openBackend } from "@offramp/kernels";
import { loadPackedModel, locateModel, locateOptions, openTokenizer, saveCalibration } from "@offramp/models";
import {
  type Assessment,
  type Calibration,
  isEnoughTimed,
  readAssessment,
  type Speed,
  writeAssessment,
} from "@offramp/report";
import type { GeneratorOptions, loadGenerator } from "@offramp/text-generation";
import type { CalibrationSettings } from "../config/schema.js";
import { type HeldOutSequence, promptOf } from "../feeds/held-out.js";
import type { DataHooks } from "../feeds/reading.js";
import { calibrate, type Watching } from "./calibrate.js";
import { measureSpeed, timeable } from "./measure.js";

type OpeningOptions = Pick<GeneratorOptions, "backend" | "device" | "threads" | "base" | "cacheDir" | "signal">;

export interface GeneratorHooks {
  /** `loadGenerator` of @offramp/text-generation. With it, a run writes samples and measures each decoding mode's speed. */
  readonly loadGenerator?: typeof loadGenerator | undefined;
}

export interface AssessmentHooks extends GeneratorHooks, Pick<DataHooks, "signal" | "onNotice"> {
  /** `share` is how much of the phase is done, from 0 to 1. */
  readonly onAssess?: ((phase: "calibrating" | "measuring speed", share: number) => void) | undefined;
}

export interface FinishedRun {
  /** Its `model/` has exits. */
  readonly folder: string;
  /** The step whose weights `model/` holds. */
  readonly step: number;
  /** Its `backend`, `device`, `threads`, `cacheDir` and `base` say how to open the model. */
  readonly config: Omit<OpeningOptions, "signal"> & { readonly calibration: CalibrationSettings };
  /** Called only if something is left to do. */
  heldOut(): readonly HeldOutSequence[] | Promise<readonly HeldOutSequence[]>;
}

interface Job {
  readonly model: string;
  readonly opening: OpeningOptions;
  readonly sequences: readonly HeldOutSequence[];
}

async function calibrateModel(
  job: Job,
  target: Calibration["target"],
  watching: Watching,
): Promise<Omit<Calibration, "step">> {
  const { model, opening, sequences } = job;
  const located = await locateModel(model, locateOptions.pick(opening));
  const ops = await openBackend(backendOptions.pick(opening));
  // Samples are BERT's or GLM's, which are calibrated in fp32.
  const { model: packed } = await loadPackedModel(located, ops, { weightType: sequences[0]?.sample && "fp32" });
  return calibrate(packed, sequences, target, watching).finally(() => packed.dispose());
}

async function measureModel(
  { model, opening, sequences: all }: Job,
  calibration: Calibration,
  load: typeof loadGenerator,
  options: Watching & { readonly seconds: number },
): Promise<Speed | undefined> {
  const sequences = timeable(all);
  if (!sequences[0] || sequences[0].sample) return undefined;
  const tokenizer = await openTokenizer(
    await locateModel(model, { ...locateOptions.pick(opening), tokenizerOnly: true }),
  );
  const samplePrompt = tokenizer.decode(promptOf(sequences[0]));
  const generator = await load(model, opening);
  try {
    return { ...(await measureSpeed(generator, calibration, sequences, options)), samplePrompt };
  } finally {
    await generator.dispose();
  }
}

/** Whether there is more time than there was, or the machine may now be less busy than when too little was timed. */
function mayImprove(speed: Speed, seconds: number): boolean {
  return seconds > (speed.seconds ?? seconds) || !isEnoughTimed(speed);
}

/**
 * Calibrates the exits of a run's model, storing the threshold with them, and measures each decoding mode. Each result
 * is saved in the run's folder as soon as it is known, and what is already there is not done again.
 */
export async function assessExits(run: FinishedRun, hooks: AssessmentHooks = {}): Promise<Assessment> {
  const { folder, step } = run;
  const { backend, device, threads, cacheDir, base, calibration: settings } = run.config;
  const { measureSeconds: seconds, ...target } = settings;
  const { signal, onAssess } = hooks;
  const model = join(folder, "model");
  let job: Job | undefined;
  const openJob = async (): Promise<Job> => {
    job ??= { model, opening: { backend, device, threads, cacheDir, base, signal }, sequences: await run.heldOut() };
    return job;
  };

  let assessment = await readAssessment(folder, step);
  if (!assessment || !isDeepStrictEqual(assessment.target, target)) {
    const onProgress = (share: number): void => onAssess?.("calibrating", share);
    assessment = { step, ...(await calibrateModel(await openJob(), target, { signal, onProgress })) };
    await writeAssessment(folder, assessment);
  }
  // Also after an earlier calibration, as the model may since have been written again from its checkpoint.
  const { calibrated } = assessment;
  if (calibrated)
    await saveCalibration(model, { threshold: calibrated.threshold, disagreement: calibrated.disagreement });

  if (!hooks.loadGenerator || seconds === 0 || (assessment.speed && !mayImprove(assessment.speed, seconds)))
    return assessment;
  const onProgress = (share: number): void => onAssess?.("measuring speed", share);
  const speed = await measureModel(await openJob(), assessment, hooks.loadGenerator, { seconds, signal, onProgress });
  await writeAssessment(folder, { ...assessment, speed });
  return { ...assessment, speed };
}

/** As `assessExits`, for the end of training: the model is safe, so a stop or a failure is told of and not thrown. */
export async function assessAfterTraining(
  run: FinishedRun,
  hooks: AssessmentHooks,
): Promise<{ readonly assessment?: Assessment; readonly interrupted?: boolean }> {
  try {
    return { assessment: await assessExits(run, hooks) };
  } catch (error) {
    if (hooks.signal?.aborted) return { interrupted: true };
    hooks.onNotice?.(
      "The model is saved, but calibrating and measuring its exits failed. Run the same command to try again. " +
        `The cause: ${error instanceof Error ? error.message : error}`,
    );
    return {};
  }
}
