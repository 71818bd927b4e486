export { type OptimizerConfig, optimizerSettingsSchema, resolveOptimizerConfig } from "./config.js";
export { LossScale, lossScaleStateSchema } from "./loss-scale.js";
export { Optimizer, type TensorShard } from "./optimizer.js";
export { type Placement, stateNames, type Trainable } from "./placement.js";
