export { type Batch, evaluationBatches, Sampler } from "./batches.js";
export { defaultCacheDir } from "./cache.js";
export { type Corpus, type CorpusOptions, openCorpus } from "./corpus.js";
export { type Dataset, openDataset } from "./dataset.js";
export { prepareDataset } from "./prepare.js";
export type { Progress } from "./progress.js";
export type { TokenStream } from "./token-stream.js";
export type { DatasetCounts } from "./tokenize.js";
