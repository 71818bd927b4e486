// How a job gets text and reads it through a frozen model, for @offramp/quantize, which trains nothing.
export { readExamples } from "./feeds/examples.js";
export { openText } from "./feeds/reading.js";
export { isWithin } from "./run/run-folder.js";
export { readThrough } from "./tuning/frozen-backbone.js";
export { improvise } from "./tuning/own-text.js";
