import {
  type Command,
  defineCommand,
  dryRunSetting,
  jsonSetting,
  showDryRun,
  showTraining,
  unusedInTraining,
} from "@offramp/terminal";
import { loadGenerator } from "@offramp/text-generation";
import { dryRun, pretrain, pretrainSettingsSchema } from "@offramp/trainer";
import { courseFlags } from "./flags.js";

export const pretrainCommand: Command = defineCommand({
  name: "pretrain",
  summary: "Train a new model with exits. Running the same command again resumes it",
  examples: [
    "offramp pretrain --data notes.txt",
    "offramp pretrain --data corpus/ --out runs/deeper --layers 8 --exits 2,4,6 --exit-head mlp --steps 2000",
    "offramp pretrain --preset gpt2 --dry-run",
    "offramp pretrain --preset gpt2 --data corpus/ --data-parallel 4 --pipeline-parallel 2 --hostfile hosts",
  ],
  schema: pretrainSettingsSchema.extend({ ...dryRunSetting, ...jsonSetting }),
  flags: courseFlags(
    {},
    {
      "--preset NAME": "preset",
      "--arch NAME": "model.arch",
      "--layers N": "model.layers",
      "--hidden N": "model.hidden",
      "--heads N": "model.heads",
      "--kv-heads N": "model.kvHeads",
      "--ffn N": "model.ffn",
      "--vocab-size N": "model.vocabSize",
      "--tokenizer MODEL": "tokenizer",
      "--tokenizer-kind KIND": "tokenizerKind",
      "--dropout P": "model.dropout",
    },
  ),
  unused: unusedInTraining,
  takesMegatronFlags: true,
  alternatives: [["training.steps", "training.epochs"]],
  run: ({ dryRun: isDry, json: _, ...settings }, context) =>
    isDry ? showDryRun(dryRun, settings, context) : showTraining(pretrain, settings, context, { loadGenerator }),
});
