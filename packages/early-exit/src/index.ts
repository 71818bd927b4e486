export { type ExitConfig, type ExitLayout, resolveExitConfig } from "./config.js";
export { EarlyExitModel, type HeadScores, type TokenBatch } from "./model.js";
export { type Backward, type MicroBatchPosition, Objective } from "./objective.js";
