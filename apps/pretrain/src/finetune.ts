import {
  type Command,
  defineCommand,
  dryRunSetting,
  EXAMPLE_FLAGS,
  jsonSetting,
  showDryRun,
  showTraining,
  unusedInTraining,
} from "@offramp/terminal";
import { loadGenerator } from "@offramp/text-generation";
import { dryRunFinetuning, finetune, finetuningSettingsSchema } from "@offramp/trainer";
import { courseFlags } from "./flags.js";

export const finetuneCommand: Command = defineCommand({
  name: "finetune",
  summary: "Teach an existing model your data. Running the same command again resumes it",
  examples: [
    "offramp finetune HuggingFaceTB/SmolLM2-135M-Instruct --data chats.jsonl",
    "offramp finetune HuggingFaceTB/SmolLM2-135M-Instruct --data tickets.csv --prompt-field Ticket --reply-field Category",
    "offramp finetune openai-community/gpt2 --data notes.txt --exits 4,8",
  ],
  argument: { name: "MODEL", key: "model" },
  schema: finetuningSettingsSchema.extend({ ...dryRunSetting, ...jsonSetting }),
  flags: courseFlags(
    { ...EXAMPLE_FLAGS, "--packing": "packing" },
    { "--checkpoint WHICH": "checkpoint", "--base PATH": "base", "--dropout P": "dropout" },
  ),
  unused: unusedInTraining,
  takesMegatronFlags: true,
  alternatives: [["training.steps", "training.epochs"]],
  run: ({ dryRun: isDry, json: _, ...settings }, context) =>
    isDry
      ? showDryRun(dryRunFinetuning, settings, context)
      : showTraining(finetune, settings, context, { loadGenerator }),
});
