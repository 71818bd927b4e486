import { DATA_FLAGS, PARALLEL_FLAGS, TRAINING_FLAGS } from "@offramp/terminal";

/** What `pretrain` and `finetune` both take. */
export const COURSE_FLAGS: Readonly<Record<"Data" | "Training" | "Parallel", Readonly<Record<string, string>>>> = {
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
  },
  Training: { ...TRAINING_FLAGS, "--patience N": "training.patience" },
  Parallel: { ...PARALLEL_FLAGS, "--fill-bubbles": "parallel.fillBubbles" },
};
