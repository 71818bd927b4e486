import { formatCount, InputError } from "@offramp/base";
import { backendOptions, type Ops, openBackend } from "@offramp/kernels";
import { describeRanks } from "../config/parallel.js";
import { parseOrRefuse } from "../config/refuse.js";
import { withExampleShown } from "../feeds/summary.js";
import { type LoopEnd, runLoop } from "../loop.js";
import type { RunLog } from "../records/run-log.js";
import { carryOut, openCheckpoints, type RunResult } from "../run.js";
import { checkContinues } from "../run-file.js";
import { EXIT_FILES } from "../run-folder.js";
import type { RunLock } from "../run-lock.js";
import { type Team, withTeam } from "../team.js";
import { affordableSteps, allowanceOf, MOST_EPOCHS, stepsIn } from "./budget.js";
import { openTuningCorpus, type TuningCorpus } from "./example-corpus.js";
import {
  type Examples,
  heldOutSequences,
  openExamples,
  removeStateFiles,
  type Sources,
  windowsIn,
} from "./examples.js";
import type { TuningHooks } from "./hooks.js";
import { planTuningMemory, tuningMemoryProblem } from "./memory.js";
import { COMMAND, planTuning } from "./plan.js";
import { completeTuning, type TuningConfig } from "./resolve.js";
import { type ParsedTuning, type TuningSettings, tuningSettingsSchema } from "./settings.js";
import { type Tuning, withTuner } from "./tuner.js";

/**
 * Tunes exits onto a model, whose own files and weights stay as they are, or resumes the run that is in the folder. If
 * the signal aborts before the first step, the promise rejects with its reason, and the states made so far are kept.
 */
export async function tuneExits(given: TuningSettings, hooks: TuningHooks = {}): Promise<RunResult> {
  const settings = parseOrRefuse(tuningSettingsSchema, given);
  return withTeam(settings, hooks, (team, lock) => lead(settings, team, lock, hooks));
}

async function lead(settings: ParsedTuning, team: Team, lock: RunLock, hooks: TuningHooks): Promise<RunResult> {
  const plan = await planTuning(settings, hooks, lock);
  const { config, model, base } = plan;
  let corpus: TuningCorpus | undefined;
  try {
    const hardware = await team.open({ ...config, precision: config.training.precision }, hooks.onNotice);
    const openOps = (): Promise<Ops> =>
      openBackend({ ...backendOptions.pick(config), backend: hardware.name, precision: hardware.precision });
    const tooLarge = hardware.onHost && tuningMemoryProblem(planTuningMemory(model, config).hostBytes);
    if (tooLarge) throw new InputError(tooLarge);
    corpus = config.data && (await openTuningCorpus(config.data, plan, hooks));
    return await tune({ ...plan, team, lock, hardware, openOps, corpus }, withExampleShown(hooks, corpus?.examples));
  } finally {
    corpus?.close();
    await base.close();
  }
}

function trainingSequences({ corpus }: Tuning, { states, training }: Sources["config"]): number {
  return states?.sequences ?? windowsIn((corpus as TuningCorpus).train, training.seqLength);
}

function factsOf(tuning: Tuning, config: TuningConfig): Record<string, string> {
  const { identity, model, hardware } = tuning;
  const { exits, training, optimizer } = config;
  const sequences = trainingSequences(tuning, config);
  const epochs = Number(((training.steps * training.batchSize) / sequences).toPrecision(2));
  const heads = [
    ...(exits.drafter.enabled ? [`a drafter at layer ${exits.drafter.layer}`] : []),
    ...(exits.layers.length > 0 ? [`${exits.head} heads at layers ${exits.layers.join(", ")}`] : []),
  ];
  return {
    Model: `${identity.model}, ${model.config.layers} layers of width ${model.config.hidden}, frozen`,
    Exits: `${heads.join(" and ")}, ${formatCount(planTuningMemory(model, config).parameters)} parameters`,
    Data: `${formatCount(sequences * training.seqLength)} tokens ${config.data ? "of the data" : "that the model wrote"}, with ${config.distillation ? "its probabilities" : "the next tokens"} as targets`,
    Training: `${formatCount(training.steps)} steps of ${training.batchSize} x ${training.seqLength} tokens (${formatCount(epochs)} epochs), ${optimizer.kind} at ${optimizer.lr}`,
    Device: `${hardware.name} backend on ${hardware.device}, ${hardware.precision}`,
    ...describeRanks(config.parallel),
  };
}

/** A new run has to make its examples to know its length. One that resumes was measured when it began. */
async function settle(
  tuning: Tuning,
  examples: () => Promise<Examples>,
  signal: AbortSignal | undefined,
): Promise<TuningConfig> {
  const {
    config,
    earlier,
    hardware: { precision },
  } = tuning;
  const { minutes, training } = config;
  const startedAt = performance.now();
  const sequences = earlier ? trainingSequences(tuning, config) : (await examples()).training;
  const steps =
    training.steps ??
    (training.epochs
      ? stepsIn(training.epochs, sequences, config)
      : await affordableSteps(tuning, await examples(), { minutes: minutes as number, startedAt, precision, signal }));
  return completeTuning(config, { precision, steps, sequences });
}

async function tune(tuning: Tuning, hooks: TuningHooks): Promise<RunResult> {
  const { folder, earlier, identity, corpus, team, lock, hardware } = tuning;
  const { store, resumed } = await openCheckpoints(folder, hooks);
  // A finished run needs no examples, so they are made only when asked for.
  let opened: Examples | undefined;
  const examples = async (): Promise<Examples> =>
    (opened ??= await openExamples(tuning, allowanceOf(tuning.config), hooks));
  let result: RunResult;
  try {
    const config = await settle(tuning, examples, hooks.signal);
    const dataHash = corpus?.hash ?? identity.hash;
    if (earlier) checkContinues(earlier, config, dataHash, folder);
    const sequences = trainingSequences(tuning, config);
    const isExtended = config.training.steps > (earlier?.config.training.steps ?? Number.POSITIVE_INFINITY);
    if (isExtended && config.states && config.training.steps > stepsIn(MOST_EPOCHS, sequences, config)) {
      hooks.onNotice?.(
        `The run keeps its ${sequences} sequences, and so many steps will learn them by heart. Another --out would get more.`,
      );
    }
    const train = async (log: RunLog): Promise<LoopEnd> =>
      withTuner(tuning, { config, examples: await examples(), checkpoint: resumed?.path }, (tuner) =>
        runLoop({ ...tuner, store, log }, resumed, { ...hooks, signal: team.signal }),
      );
    const file = { command: COMMAND, ...tuning.beginning, config, dataHash, baseHash: identity.hash };
    const assessing = { config, heldOut: () => heldOutSequences(tuning, hooks) };
    const run = { folder, file, earlier, store, resumed, team, backend: hardware.name, modelFiles: EXIT_FILES, train };
    result = await carryOut({ ...run, lock, assessing, facts: factsOf(tuning, config) }, hooks);
  } finally {
    opened?.file.close();
  }
  if (result.status === "finished" && !tuning.config.states?.keep) await removeStateFiles(folder);
  return result;
}
