export { type Batch, evaluationBatches, Sampler, shuffledSample } from "./batches.js";
export { defaultCacheDir } from "./cache.js";
export { type Corpus, type CorpusOptions, openCorpus } from "./corpus.js";
export { type Dataset, openDataset } from "./dataset.js";
export { type DatasetCounts, prepareDataset } from "./prepare.js";
export type { Progress } from "./progress.js";
export { readPrompts } from "./prompts.js";
export type { TokenStream } from "./token-stream.js";
