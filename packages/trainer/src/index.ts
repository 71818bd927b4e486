export type { Assessment } from "./assessment/assessment-file.js";
export { dataSettings, type PretrainSettings, pretrainSettingsSchema } from "./config/schema.js";
export { type EvaluateOptions, type Evaluation, evaluate } from "./evaluate.js";
export { DivergenceError } from "./loop.js";
export { type DryRun, dryRun } from "./plan.js";
export { pretrain } from "./pretrain.js";
export type { ExitScore, TrainRecord, ValidationRecord } from "./records/metrics.js";
export type { RunHooks, RunResult } from "./run.js";
