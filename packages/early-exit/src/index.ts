export { type ExitConfig, type ExitLayout, exitLayoutSchema, exitSettingsSchema, resolveExitConfig } from "./config.js";
export { confidenceOf, promiseOf } from "./exit-rule.js";
export type { Head } from "./head.js";
export { EarlyExitModel, type HeadScores, type Placing, type TokenBatch } from "./model.js";
export { type Backward, type MicroBatchPosition, Objective } from "./objective.js";
export type { PackedHead } from "./packed-head.js";
export { PackedModel, type PackedScores } from "./packed-model.js";
export { type PackedStage, packStage } from "./packed-stage.js";
export { multiplicationsOf, parametersOfStage, planStages, type Stage } from "./stage.js";
