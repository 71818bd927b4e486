export { type ExportedModel, type ExportOptions, exportModel } from "./export-model.js";
export type { DownloadProgress } from "./hub/download.js";
export { loadModel } from "./load-model.js";
export { type LocateOptions, locateModel } from "./locate.js";
export type { LocatedModel } from "./located-model.js";
export type { LoadedModel } from "./open-model.js";
export { saveModel } from "./save-model.js";
