export { type OptimizerConfig, resolveOptimizerConfig } from "./config.js";
export { Optimizer } from "./optimizer.js";
export type { Trainable } from "./placement.js";
