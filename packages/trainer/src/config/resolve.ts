import { basename, join, resolve } from "node:path";
import { type ExitConfig, resolveExitConfig } from "@offramp/early-exit";
import { InputError, type Precision } from "@offramp/kernels";
import type { OptimizerConfig } from "@offramp/optimizer";
import { resolveTransformerConfig, type TransformerConfig } from "@offramp/transformer";
import { checkParallel } from "./parallel.js";
import { PRESETS } from "./presets.js";
import type { ParsedSettings } from "./schema.js";

type Training = ParsedSettings["training"] & { seqLength: number; batchSize: number };

/** Settings with all that follows from the preset filled in. What needs the machine or the data is still open. */
export interface ShapedConfig extends Omit<ParsedSettings, "exits" | "training" | "optimizer"> {
  readonly exits: ExitConfig;
  readonly training: Training;
  readonly optimizer: ParsedSettings["optimizer"] & { lr: number };
}

/** Settings with nothing open. They are valid settings themselves, so run.json's `config` works as a config file. */
export interface RunConfig extends ShapedConfig {
  readonly training: Training & { steps: number; microBatchSize: number; precision: Precision };
  readonly optimizer: OptimizerConfig;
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
  const {
    steps,
    epochs,
    seqLength = preset.training.seqLength,
    batchSize = preset.training.batchSize,
  } = settings.training;
  if (steps !== undefined && epochs !== undefined) throw new InputError("Give --steps or --epochs, not both.");
  const microBatchSize = settings.training.microBatchSize;
  if (microBatchSize !== undefined && microBatchSize > batchSize) {
    throw new InputError(`--micro-batch-size ${microBatchSize} is more than the --batch-size of ${batchSize}.`);
  }
  checkParallel(settings.parallel, { batchSize, seqLength });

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

  const baseRate = settings.optimizer.kind === "muon" ? 3e-3 : 2e-3;
  const lr = settings.optimizer.lr ?? Number((baseRate * Math.min(1, 256 / model.hidden)).toPrecision(2));
  const config = {
    ...settings,
    model: { ...model, ffn, activation, rotaryBase },
    exits: resolveExitConfig(settings.exits, model.layers),
    training: {
      ...settings.training,
      seqLength,
      batchSize,
      steps: epochs ? undefined : (steps ?? preset.training.steps),
    },
    optimizer: { ...settings.optimizer, lr },
  };
  return { config, architecture };
}

export function defaultWarmupSteps(steps: number): number {
  return Math.min(2000, Math.floor(steps / 10));
}

/** Closes what `shapeConfig` left open, once the machine and the size of the data are known. */
export function completeConfig(
  config: ShapedConfig,
  found: { precision: Precision; microBatchSize: number; samplesPerEpoch: number },
): RunConfig {
  const { epochs = 1, ...training } = config.training;
  const { precision, microBatchSize, samplesPerEpoch } = found;
  const steps = training.steps ?? Math.ceil((epochs * samplesPerEpoch) / training.batchSize);
  return {
    ...config,
    training: { ...training, steps, precision, microBatchSize },
    optimizer: { ...config.optimizer, warmupSteps: config.optimizer.warmupSteps ?? defaultWarmupSteps(steps) },
  };
}
