// For Offramp's other packages, which pin this one's version. It may change in any release.

export { optimizerSettingsSchema } from "./config.js";
export * from "./index.js";
export { LossScale, lossScaleStateSchema } from "./loss-scale.js";
export type { Holding } from "./optimizer.js";
export { type Placement, stateNames } from "./placement.js";
