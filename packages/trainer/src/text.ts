// How a job gets text, reads it through a frozen model and plans its time, for @offramp/quantize, which trains nothing.
export { type Costs, measureCosts, quickest, tooShort, wholeMinutes } from "./costs.js";
export { readExamples } from "./feeds/examples.js";
export { openText } from "./feeds/reading.js";
export { isWithin } from "./run/run-folder.js";
export { readThrough } from "./tuning/frozen-backbone.js";
export { improvise } from "./tuning/own-text.js";
export { CODE, PROSE } from "./tuning/themes.js";
