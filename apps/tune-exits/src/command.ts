import {
  BACKEND_FLAGS,
  type Command,
  DATA_FLAGS,
  defineCommand,
  EXAMPLE_FLAGS,
  EXIT_FLAGS,
  jsonSetting,
  PARALLEL_FLAGS,
  type Progress,
  TRAINING_FLAGS,
} from "@offramp/terminal";
import { dryRunSetting, showDryRun, showTraining, unusedInTraining } from "@offramp/terminal/training";
import type { TuningHooks } from "@offramp/trainer";
import { tuningSettingsSchema } from "@offramp/trainer/settings";

function tuningHooks(progress: Progress): TuningHooks {
  return {
    onStates: ({ source, done, total }) =>
      progress.update({
        label: source === "model" ? "writing text" : "reading the data",
        done,
        total,
        detail: "sequences",
      }),
    // The full model's loss never changes here, and agreement is what buys speed.
    onValidation: ({ step, exits }) => {
      const byLayer = exits
        .slice(0, -1)
        .map(({ layer, agreement }) => `${(100 * agreement).toFixed(1)}% at layer ${layer}`);
      progress.log(`step ${step}: agreement ${byLayer.join(", ")}`);
    },
  };
}

export const tuneExitsCommand: Command = defineCommand({
  name: "tune-exits",
  summary: "Add exits to a model, to make it faster with the same answers. Running the same command again resumes it",
  examples: [
    "offramp tune-exits openai-community/gpt2",
    "offramp tune-exits HuggingFaceTB/SmolLM2-135M-Instruct --minutes 60 --out runs/smol",
    "offramp tune-exits openai-community/gpt2 --data corpus/ --targets data --exits 3 --exit-head mlp --steps 2000",
  ],
  schema: tuningSettingsSchema.extend({ ...dryRunSetting, ...jsonSetting }),
  argument: { name: "MODEL", key: "model" },
  flags: {
    Tuning: {
      "--minutes N": "minutes",
      "--targets SOURCE": "targets",
      "--checkpoint WHICH": "checkpoint",
      "--base PATH": "base",
    },
    Data: {
      ...DATA_FLAGS,
      ...EXAMPLE_FLAGS,
      "--val-data PATH...": "valData",
      "--data-weights LIST": "dataWeights",
      "--out DIR": "out",
    },
    Exits: EXIT_FLAGS,
    Training: TRAINING_FLAGS,
    Parallel: PARALLEL_FLAGS,
    General: { ...BACKEND_FLAGS, "--json": "json" },
  },
  unused: unusedInTraining,
  takesMegatronFlags: true,
  alternatives: [["minutes", "training.steps", "training.epochs"]],
  async run({ dryRun: isDry, json: _, ...settings }, context) {
    // Here, so that the help does not wait for them to load.
    const { dryRunTuning, tuneExits } = await import("@offramp/trainer");
    const { loadGenerator } = await import("@offramp/text-generation");
    return isDry
      ? showDryRun(dryRunTuning, settings, context)
      : showTraining(tuneExits, settings, context, { loadGenerator, ...tuningHooks(context.progress) });
  },
});
