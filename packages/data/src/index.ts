export { defaultCacheDir } from "@offramp/base";
export type { Progress } from "./common/options.js";
export { shuffledSample } from "./common/random.js";
export { type Corpus, type CorpusOptions, openCorpus } from "./corpus/corpus.js";
export { type Dataset, openDataset } from "./corpus/dataset.js";
export { prepareDataset } from "./corpus/prepare.js";
export type { DatasetCounts } from "./corpus/tokenize.js";
export { withoutThinking } from "./examples/accounting.js";
export {
  type Example,
  lastReplyOf,
  markedExample,
  type ShownExample,
  shownExample,
  tokensIn,
} from "./examples/example.js";
export { describeLabels } from "./examples/labels.js";
export { type ExampleOptions, ExampleReader, type ExampleRecord, holdsExamples } from "./examples/reader.js";
export { type ExampleSplit, type ExampleSplitOptions, findExamples, splitExamples } from "./examples/split.js";
export { listHeldOut } from "./files/split-listing.js";
export { BLANK_TOKENS, type BlankSettings, blankInfilling } from "./objectives/blanks.js";
export { type BatchSource, groupedByLength, packed, paddedBatch } from "./objectives/example-batches.js";
export { MASK_TOKENS, maskedPairs } from "./objectives/masks.js";
export { type WindowObjective, withResets } from "./objectives/rows.js";
export { readPrompts } from "./records/records.js";
export * from "./settings.js";
export { type Batch, evaluationBatches, Sampler } from "./tokens/sampler.js";
export type { TokenStream } from "./tokens/stream.js";
