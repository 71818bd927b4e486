// For Offramp's other packages, which pin this one's version. It may change in any release.

export { dataSettings } from "./config/data.js";
export { pretrainSettingsSchema } from "./config/schema.js";
export { holdsExchanges } from "./feeds/exchanges.js";
export { dryRunFinetuning } from "./finetuning/finetune.js";
export { finetuningSettingsSchema } from "./finetuning/settings.js";
export * from "./index.js";
export { type DryRun, dryRun } from "./plan.js";
export { evaluateReplies, type RepliesEvaluation, type RepliesOptions } from "./replies/evaluate-replies.js";
export { dryRunTuning } from "./tuning/plan.js";
export { tuningSettingsSchema } from "./tuning/settings.js";
