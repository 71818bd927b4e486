export { type ExitConfig, exitLayoutSchema, exitSettingsSchema, resolveExitConfig } from "./config.js";
export { EarlyExitModel, type HeadScores, type TokenBatch } from "./model.js";
export { Objective } from "./objective.js";
export { PackedModel } from "./packed-model.js";
