import {
  BACKEND_FLAGS,
  type Command,
  DATA_FLAGS,
  EXAMPLE_FLAGS,
  EXIT_FLAGS,
  MODEL_SOURCE_FLAGS,
  PARALLEL_FLAGS,
  type Progress,
  percent,
  TRAINING_FLAGS,
} from "@offramp/terminal";
import { defineTrainingCommand } from "@offramp/terminal/training";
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
      const byLayer = exits.slice(0, -1).map(({ layer, agreement }) => `${percent(agreement)} at layer ${layer}`);
      progress.log(`step ${step}: agreement ${byLayer.join(", ")}`);
    },
  };
}

export const tuneExitsCommand: Command = defineTrainingCommand({
  name: "tune-exits",
  summary: "Add exits to a model, to make it faster with the same answers. Running the same command again resumes it",
  examples: [
    "offramp tune-exits openai-community/gpt2",
    "offramp tune-exits HuggingFaceTB/SmolLM2-135M-Instruct --minutes 60 --out runs/smol",
    "offramp tune-exits openai-community/gpt2 --data corpus/ --targets data --exits 3 --exit-head mlp --steps 2000",
  ],
  schema: tuningSettingsSchema,
  argument: { name: "MODEL", key: "model" },
  flags: {
    Tuning: { "--minutes N": "minutes", "--targets SOURCE": "targets", ...MODEL_SOURCE_FLAGS },
    Data: {
      ...DATA_FLAGS,
      ...EXAMPLE_FLAGS,
      "--replies SOURCE": "replies",
      "--val-data PATH...": "valData",
      "--data-weights LIST": "dataWeights",
      "--out DIR": "out",
    },
    Exits: EXIT_FLAGS,
    Training: TRAINING_FLAGS,
    Parallel: PARALLEL_FLAGS,
    General: { ...BACKEND_FLAGS, "--json": "json" },
  },
  alternatives: [["minutes", "training.steps", "training.epochs"]],
  async load({ progress }) {
    const { tuneExits: train, dryRunTuning: dryRun } = await import("@offramp/trainer");
    const { loadGenerator } = await import("@offramp/text-generation");
    return { train, dryRun, hooks: { loadGenerator, ...tuningHooks(progress) } };
  },
});
