export { type OptimizerConfig, optimizerSettingsSchema } from "./config.js";
export { Optimizer, stateNames, type Trainable } from "./optimizer.js";
