export type { DownloadProgress } from "./hub/download.js";
export { type LocateOptions, locateModel, modelSourceSettings } from "./locate.js";
export { type LoadedModel, loadModel, loadWeights, saveModel } from "./model-folder.js";
