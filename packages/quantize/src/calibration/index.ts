export { type CalibrationJob, type CalibrationStep, calibrate } from "./calibrate.js";
export { calibrationCost } from "./cost.js";
export type { CalibratedMatrix } from "./round-matrix.js";
