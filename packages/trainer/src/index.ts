export { RankError } from "@offramp/core-parallel";
export type { Assessment } from "./assessment/assessment-file.js";
export { dataSettings } from "./config/data.js";
export { exampleSettings } from "./config/examples.js";
export { type PretrainSettings, pretrainSettingsSchema } from "./config/schema.js";
export { DivergenceError } from "./divergence.js";
export { type EvaluateOptions, type Evaluation, evaluate, evaluateOptions } from "./evaluate.js";
export { dryRunFinetuning, finetune } from "./finetuning/finetune.js";
export { type FinetuningSettings, finetuningSettingsSchema } from "./finetuning/settings.js";
export { type DryRun, dryRun } from "./plan.js";
export { pretrain } from "./pretrain.js";
export type { ExitScore, TestRecord, TrainRecord, ValidationRecord } from "./records/metrics.js";
export {
  evaluateReplies,
  holdsReplies,
  type RepliesEvaluation,
  type RepliesOptions,
} from "./replies/evaluate-replies.js";
export type { RunHooks, RunResult } from "./run.js";
export { dryRunTuning } from "./tuning/dry-run.js";
export type { TuningHooks } from "./tuning/hooks.js";
export { type TuningSettings, tuningSettingsSchema } from "./tuning/settings.js";
export { tuneExits } from "./tuning/tune-exits.js";
