import { BACKEND_FLAGS, DATA_FLAGS, EXIT_FLAGS, PARALLEL_FLAGS, TRAINING_FLAGS } from "@offramp/terminal";

type Flags = Readonly<Record<string, string>>;

/** The sections of `pretrain` and `finetune`, which differ only in these. */
export function courseFlags(data: Flags, model: Flags): Readonly<Record<string, Flags>> {
  return {
    Data: {
      ...DATA_FLAGS,
      "--data-weights LIST": "dataWeights",
      "--val-data PATH...": "valData",
      "--test-data PATH...": "testData",
      "--split LIST": "split",
      "--split-file FILE": "splitFile",
      "--reset-attention": "resets.attention",
      "--reset-positions": "resets.positions",
      "--out DIR": "out",
      ...data,
    },
    Model: model,
    Exits: EXIT_FLAGS,
    Training: { ...TRAINING_FLAGS, "--patience N": "training.patience" },
    Parallel: { ...PARALLEL_FLAGS, "--fill-bubbles": "parallel.fillBubbles" },
    General: { ...BACKEND_FLAGS, "--json": "json" },
  };
}
