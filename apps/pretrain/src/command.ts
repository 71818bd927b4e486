import { BACKEND_FLAGS, type Command, DATA_FLAGS, defineCommand, jsonSetting } from "@offramp/terminal";
import { pretrainSettingsSchema } from "@offramp/trainer";
import { z } from "zod";
import { runPretraining, showDryRun } from "./run.js";

export const pretrainCommand: Command = defineCommand({
  name: "pretrain",
  summary: "Train a new model with exits. Running the same command again resumes it",
  examples: [
    "offramp pretrain --data notes.txt",
    "offramp pretrain --data corpus/ --out runs/deeper --layers 8 --exits 2,4,6 --exit-head mlp --steps 2000",
    "offramp pretrain --preset gpt2 --dry-run",
  ],
  schema: pretrainSettingsSchema.extend({
    dryRun: z
      .boolean()
      .default(false)
      .describe("Print the resolved config, the parameter count and the expected memory"),
    ...jsonSetting,
  }),
  flags: {
    Data: { ...DATA_FLAGS, "--val-data PATH...": "valData", "--out DIR": "out" },
    Model: {
      "--preset NAME": "preset",
      "--arch NAME": "model.arch",
      "--layers N": "model.layers",
      "--hidden N": "model.hidden",
      "--heads N": "model.heads",
      "--kv-heads N": "model.kvHeads",
      "--ffn N": "model.ffn",
      "--vocab-size N": "model.vocabSize",
      "--tokenizer MODEL": "tokenizer",
      "--dropout P": "model.dropout",
    },
    Exits: {
      "--exits LIST": "exits.layers",
      "--exit-loss-weights LIST": "exits.lossWeights",
      "--exit-head KIND": "exits.head",
    },
    Training: {
      "--steps N": "training.steps",
      "--epochs N": "training.epochs",
      "--seq-length N": "training.seqLength",
      "--batch-size N": "training.batchSize",
      "--micro-batch-size N": "training.microBatchSize",
      "--lr RATE": "optimizer.lr",
      "--optimizer NAME": "optimizer.kind",
      "--precision NAME": "training.precision",
      "--seed N": "training.seed",
      "--save-every WHEN": "saving.every",
      "--dry-run": "dryRun",
    },
    General: { ...BACKEND_FLAGS, "--json": "json" },
  },
  alternatives: [["training.steps", "training.epochs"]],
  run: ({ dryRun, json, ...settings }, streams) => (dryRun ? showDryRun : runPretraining)(settings, json, streams),
});
