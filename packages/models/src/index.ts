export { type ExportedModel, type ExportOptions, exportModel } from "./export-model.js";
export type { DownloadProgress } from "./hub/download.js";
export { loadModel, loadPackedModel, loadWeights } from "./load-model.js";
export { type LocateOptions, locateModel, modelSourceSettings } from "./locate.js";
export type { LoadedModel } from "./open-model.js";
export { saveModel } from "./save-model.js";
export { openTokenizer } from "./tokenizer-files.js";
