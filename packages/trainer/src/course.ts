// Training a whole model, from random weights or from an existing model's.
import { formatCount } from "@offramp/base";
import type { TokenBatch } from "@offramp/early-exit";
import { describeModel, type LoadedModel } from "@offramp/models";
import type { TransformerConfig } from "@offramp/transformer";
import type { Beginning } from "./beginning.js";
import { describeRanks } from "./config/parallel.js";
import { type CourseConfig, completeConfig, type RunConfig } from "./config/resolve.js";
import { scoreBatches } from "./evaluate.js";
import type { Feed, HeldOutSet } from "./feeds/feed.js";
import type { Origin } from "./finetuning/origin.js";
import { type LoopEnd, type LoopParts, runLoop } from "./loop.js";
import type { MemoryPlan } from "./memory.js";
import { fastestMicroBatch } from "./micro-batch.js";
import { epochsOf, overfittingNotice, validationInterval } from "./overfitting.js";
import type { Hardware } from "./rank/member.js";
import type { ExitScore } from "./records/metrics.js";
import type { RunLog } from "./records/run-log.js";
import { type Checkpoints, carryOut, type RunHooks, type RunResult } from "./run.js";
import { checkContinues, type RunFile } from "./run-file.js";
import { modelFilesOf } from "./run-folder.js";
import type { RunLock } from "./run-lock.js";
import { samplerOf } from "./samples.js";
import type { Team } from "./team.js";

export interface Course extends Checkpoints {
  readonly file: Pick<RunFile<unknown>, "command" | "baseHash">;
  readonly beginning: Beginning;
  readonly folder: string;
  readonly lock: RunLock;
  readonly config: CourseConfig;
  readonly architecture: TransformerConfig;
  /** Names the model among the run's facts. */
  readonly label: string;
  readonly origin?: Origin & Pick<LoadedModel, "endTokens"> & Partial<Pick<LoadedModel, "generationConfig">>;
  readonly memory: MemoryPlan;
  /** Whether the micro-batch size is to be found by timing. */
  readonly timesMicroBatch: boolean;
  /** The run that is already in the folder, if it has saved anything. */
  readonly earlier: Parameters<typeof checkContinues>[0] | undefined;
  readonly feed: Feed;
}

/** Fine-tuning runs are short, and overfit soon. */
const LEAST_STEPS_BETWEEN_VALIDATIONS = { pretraining: 100, finetuning: 20 };

function factsOf(
  { label, architecture, origin, memory, feed }: Course,
  config: RunConfig,
  hardware: Hardware,
): Record<string, string> {
  const { exits, training, optimizer } = config;
  const epochs = Number(epochsOf(config, feed.samplesPerEpoch).toPrecision(2));
  const heads = [
    ...(origin?.drafting.drafter ? [`a drafter at layer ${origin.drafting.drafter.layer}`] : []),
    ...(exits.layers.length > 0 ? [`${exits.head} heads at layers ${exits.layers.join(", ")}`] : []),
  ];
  return {
    Model: `${label}, ${architecture.layers} layers of width ${architecture.hidden}, ${formatCount(memory.parameters)} parameters`,
    Exits: heads.join(" and ") || "none",
    Data: feed.description,
    Training: `${formatCount(training.steps)} steps of ${training.batchSize} x ${training.seqLength} tokens (${formatCount(epochs)} epochs), ${optimizer.kind} at ${optimizer.lr}`,
    Device: `${hardware.name} backend on ${hardware.device}, ${hardware.precision}`,
    ...describeRanks(config.parallel),
  };
}

/** Builds the model, runs the loop and, if that finishes, writes the model. */
function train(course: Course, config: RunConfig, team: Team, log: RunLog, hooks: RunHooks): Promise<LoopEnd> {
  const { folder, architecture, origin, feed, store, resumed } = course;
  const { batchSize } = config.training;
  const notice = overfittingNotice(config, feed.samplesPerEpoch);
  if (notice) hooks.onNotice?.(notice);
  const score = async ({ batches, bytes }: HeldOutSet, signal: AbortSignal | undefined): Promise<ExitScore[]> => {
    const scores = await scoreBatches(
      (batch) => team.score(batch),
      batches(config.parallel.data * config.parallel.pipeline),
      { bytes, signal },
    );
    return scores.map((one) => (one.layer === origin?.drafting.drafter?.layer ? { ...one, drafter: true } : one));
  };
  const save: LoopParts["save"] = async (into, kind) => {
    await describeModel(into, architecture, feed.tokenizer, origin?.endTokens, origin?.generationConfig);
    await team.save(into, kind);
  };
  const batchAt = (step: number): TokenBatch => feed.batch((step - 1) * batchSize, batchSize);
  const { test } = feed;
  const parts: LoopParts = {
    ...{ folder, config, store, log, save, vocabSize: architecture.vocabSize },
    valEvery: validationInterval(
      config,
      feed.samplesPerEpoch,
      LEAST_STEPS_BETWEEN_VALIDATIONS[origin ? "finetuning" : "pretraining"],
    ),
    step: (step) => team.step(step, batchAt),
    lossAt: (step) => team.lossAt(step, batchAt(step)),
    validate: (signal) => score(feed.validation, signal),
    test: test && { dataHash: test.hash, score: (signal) => score(test.open(), signal) },
    sample: samplerOf(config, feed, (into) => save(into, "model"), hooks),
    lossOf: (validation) => (validation.at(-1) as ExitScore).loss,
    probe: (step) => team.probe(feed.batch((step - 1) * batchSize, 1)),
    load: (checkpoint) => team.load(checkpoint),
  };
  return team.withModel({ architecture, origin, config, checkpoint: resumed?.path }, () =>
    runLoop(parts, resumed, { ...hooks, signal: team.signal }),
  );
}

/** Closes what the plan left open, and trains whatever steps remain. */
export async function followCourse(
  course: Course,
  team: Team,
  hardware: Hardware,
  hooks: RunHooks,
): Promise<RunResult> {
  const { folder, lock, memory, earlier, feed, origin, store, resumed } = course;
  const completeWith = (microBatchSize: number): RunConfig =>
    completeConfig(course.config, {
      precision: hardware.precision,
      microBatchSize,
      samplesPerEpoch: feed.samplesPerEpoch,
    });
  let config = completeWith(memory.microBatchSize);
  if (earlier) checkContinues(earlier, config, feed.hash, folder);
  if (course.timesMicroBatch && course.config.training.microBatchSize === undefined) {
    config = completeWith(await fastestMicroBatch(course, config, team, hooks.signal));
    hooks.onNotice?.(`The fastest micro-batch size that fits is ${config.training.microBatchSize}.`);
  }
  const hasExits = config.exits.layers.length > 0 || origin?.drafting.drafter !== undefined;
  return carryOut(
    {
      ...{ folder, lock, earlier, store, resumed, team, backend: hardware.name },
      file: { ...course.file, ...course.beginning, config, dataHash: feed.hash },
      facts: factsOf(course, config, hardware),
      testHash: feed.test?.hash,
      modelFiles: modelFilesOf(hasExits),
      assessing: hasExits
        ? { config: { ...config, base: undefined }, heldOut: () => feed.heldOut(config.calibration.tokens) }
        : undefined,
      train: (log) => train(course, config, team, log, hooks),
    },
    hooks,
  );
}
