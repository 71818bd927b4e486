export { type Candidate, type CompareOptions, compareWeights, type Measurement } from "./compare.js";
export type { QuantizeHooks, QuantizeProgress } from "./hooks.js";
export { type QuantizeResult, quantize } from "./quantize.js";
export type { QuantizeReport } from "./report-file.js";
export { CALIBRATED_TYPES, type CalibratedType, type QuantizeSettings, quantizeSettingsSchema } from "./settings.js";
