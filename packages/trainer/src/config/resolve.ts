import { basename, join, resolve } from "node:path";
import { InputError } from "@offramp/base";
import { type ExitConfig, resolveExitConfig } from "@offramp/early-exit";
import type { Precision } from "@offramp/kernels";
import type { OptimizerConfig } from "@offramp/optimizer";
import { resolveTransformerConfig, type TransformerConfig } from "@offramp/transformer";
import { checkObjective } from "./objective.js";
import { checkParallel } from "./parallel.js";
import { PRESETS } from "./presets.js";
import type { ParsedSettings } from "./schema.js";

type Training = Omit<ParsedSettings["training"], "microBatchSize"> & {
  seqLength: number;
  batchSize: number;
  microBatchSize?: number | undefined;
};

/** What pretraining and fine-tuning both have, once all but what needs the machine or the data is filled in. */
export interface CourseConfig
  extends Omit<
    ParsedSettings,
    "preset" | "model" | "tokenizer" | "tokenizerKind" | "exits" | "training" | "optimizer"
  > {
  readonly exits: ExitConfig;
  readonly training: Training;
  readonly optimizer: ParsedSettings["optimizer"] & { lr: number };
}

export type ShapedConfig = CourseConfig & Pick<ParsedSettings, "preset" | "model" | "tokenizer" | "tokenizerKind">;

/** Settings with nothing open. They are valid settings themselves, so run.json's `config` works as a config file. */
export type Completed<Config extends CourseConfig> = Config & {
  readonly training: { steps: number; microBatchSize: number; precision: Precision };
  readonly optimizer: OptimizerConfig;
};
export type RunConfig = Completed<CourseConfig>;

/** Refuses sizes that clash. A micro-batch size of `auto` is left open. */
export function shapeTraining(
  { training, parallel }: Pick<ParsedSettings, "training" | "parallel">,
  usual: { seqLength: number; batchSize: number } & ({ steps: number } | { epochs: number }),
): Training {
  const { steps, epochs, seqLength = usual.seqLength, batchSize = usual.batchSize } = training;
  const microBatchSize = training.microBatchSize === "auto" ? undefined : training.microBatchSize;
  if (steps !== undefined && epochs !== undefined) throw new InputError("Give --steps or --epochs, not both.");
  if (microBatchSize !== undefined && microBatchSize > batchSize) {
    throw new InputError(`--micro-batch-size ${microBatchSize} is more than the --batch-size of ${batchSize}.`);
  }
  checkParallel(parallel, { batchSize, seqLength });
  return { ...training, ...(!steps && !epochs && usual), seqLength, batchSize, microBatchSize };
}

export function runFolder({ out, data, preset }: ParsedSettings): string {
  if (out !== undefined) return out;
  // A pattern is named after what comes before its first wildcard.
  const path = data?.[0] === "-" ? "stdin" : data?.[0]?.replace(/[-_.]?[*?].*/s, "");
  const name = path === undefined ? "" : basename(resolve(path)).replace(/(\.\w+)?(\.gz|\.zst)?$/i, "");
  return join("runs", name || preset);
}

/** `tokenizerSize` is that of the tokenizer that the settings name, if they name one. */
export function shapeConfig(
  settings: ParsedSettings,
  tokenizerSize: number | undefined,
): { config: ShapedConfig; architecture: TransformerConfig } {
  const preset = PRESETS[settings.preset];
  const training = shapeTraining(settings, preset.training);
  const { seqLength } = training;
  const given = settings.model;
  const { arch = preset.model.arch, heads = preset.model.heads } = given;
  const llama = arch === "llama" ? preset.llama : undefined;
  const model = {
    ...given,
    arch,
    heads,
    layers: given.layers ?? preset.model.layers,
    hidden: given.hidden ?? preset.model.hidden,
    kvHeads: given.kvHeads ?? (heads === preset.model.heads ? llama?.kvHeads : undefined) ?? heads,
    rotaryBase: given.rotaryBase ?? llama?.rotaryBase,
    vocabSize: given.vocabSize ?? tokenizerSize ?? preset.model.vocabSize,
    maxPositions: given.maxPositions ?? Math.max(seqLength, preset.model.maxPositions),
  };
  if (model.maxPositions < seqLength) {
    throw new InputError(`--seq-length ${seqLength} is more than model.maxPositions, which is ${model.maxPositions}.`);
  }
  if (tokenizerSize !== undefined && model.vocabSize < tokenizerSize) {
    throw new InputError(
      `--vocab-size ${model.vocabSize} is less than the tokenizer's ${tokenizerSize}. Leave it out.`,
    );
  }
  const architecture = resolveTransformerConfig(model);
  const { ffn, activation, rotaryBase } = architecture;
  checkObjective(settings, architecture);

  const baseRate = settings.optimizer.kind === "muon" ? 3e-3 : 2e-3;
  const lr = settings.optimizer.lr ?? Number((baseRate * Math.min(1, 256 / model.hidden)).toPrecision(2));
  const config = {
    ...settings,
    model: { ...model, ffn, activation, rotaryBase },
    exits: resolveExitConfig(settings.exits, model.layers),
    training,
    optimizer: { ...settings.optimizer, lr },
  };
  return { config, architecture };
}

export function defaultWarmupSteps(steps: number): number {
  return Math.min(2000, Math.floor(steps / 10));
}

/** Closes what `shapeConfig` left open, once the machine and the size of the data are known. */
export function completeConfig<Config extends CourseConfig>(
  config: Config,
  found: { precision: Precision; microBatchSize: number; samplesPerEpoch: number },
): Completed<Config> {
  const { epochs = 1, ...training } = config.training;
  const { precision, microBatchSize, samplesPerEpoch } = found;
  const steps = training.steps ?? Math.ceil((epochs * samplesPerEpoch) / training.batchSize);
  return {
    ...config,
    training: { ...training, steps, precision, microBatchSize },
    optimizer: { ...config.optimizer, warmupSteps: config.optimizer.warmupSteps ?? defaultWarmupSteps(steps) },
  };
}
