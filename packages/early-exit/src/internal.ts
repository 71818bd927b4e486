// For Offramp's other packages, which pin this one's version. It may change in any release.

export { exitLayoutSchema, exitSettingsSchema } from "./config.js";
export { confidenceOf, promiseOf } from "./exit-rule.js";
export type { Head } from "./head.js";
export * from "./index.js";
export type { Placing } from "./model.js";
export type { PackedHead } from "./packed-head.js";
export { PackedModel, type PackedScores } from "./packed-model.js";
export { type PackedStage, packStage } from "./packed-stage.js";
export { multiplicationsOf, parametersOfStage, planStages, type Stage } from "./stage.js";
