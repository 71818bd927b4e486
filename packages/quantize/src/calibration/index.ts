export { calibrate } from "./calibrate.js";
export { calibrationCost } from "./cost.js";
