export { type ExitConfig, exitLayoutSchema, exitSettingsSchema, resolveExitConfig } from "./config.js";
export { EarlyExitModel, type TokenBatch } from "./model.js";
export { Objective } from "./objective.js";
