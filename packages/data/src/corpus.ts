import { setImmediate } from "node:timers/promises";
import type { Tokenizer } from "@offramp/tokenizer";
import { requireSample } from "./batches.js";
import { type CachedDataset, cachedDataset, cachedTokenizer } from "./dataset.js";
import { requireInteger } from "./errors.js";
import { hashJson, hashSource } from "./hashing.js";
import { openIndexed } from "./indexed-reader.js";
import { trackPhase } from "./progress.js";
import { findSource, type Source, type SourceOptions } from "./source.js";
import { checkFraction, type SplitOptions, splitTokens } from "./split.js";
import { joinSpans, type TokenStream } from "./token-stream.js";

export interface CorpusOptions extends SourceOptions, SplitOptions {
  /** Without any, `validationFraction` of the training data is held out. */
  readonly validationPaths?: readonly string[];
  /** A tokenizer to use, or the size of one to train on `paths`. */
  readonly tokenizer: Tokenizer | { readonly vocabSize: number };
  readonly cacheDir: string;
}

export interface Corpus {
  readonly tokenizer: Tokenizer;
  readonly train: TokenStream;
  readonly validation: TokenStream;
  /** The UTF-8 length of the validation text, for bits per byte. */
  readonly validationBytes: number;
  /** These two count the training and validation data together. */
  readonly documents: number;
  readonly skipped: number;
  /** Of the tokens of both streams: the same wherever and however the text is stored. */
  readonly hash: string;
  close(): void;
}

const TOKENS_A_READ = 1 << 20;

/** Training and validation tokens, each at least one sample long. The tokenizer and the tokens are cached. */
export async function openCorpus(options: CorpusOptions): Promise<Corpus> {
  const { validationPaths, cacheDir, onProgress } = options;
  requireInteger("--seq-length", options.sequenceLength, 1);
  if (!validationPaths?.length) checkFraction(options.validationFraction);
  const listed = await findSource(options);
  const listedValidation = validationPaths?.length
    ? await findSource({ ...options, paths: validationPaths })
    : undefined;
  const listedTrain = listedValidation ? without(listed, listedValidation) : listed;
  const files = [...listedTrain.files, ...(listedValidation?.files ?? [])];

  const onHashed = trackPhase("hashing", files, onProgress);
  const trainSource = await hashSource(listedTrain, onHashed);
  const validationSource = listedValidation && (await hashSource(listedValidation, onHashed));
  const onTrained = trackPhase("training tokenizer", trainSource.files, onProgress);
  const tokenizer =
    "encode" in options.tokenizer
      ? options.tokenizer
      : await cachedTokenizer(trainSource, options.tokenizer.vocabSize, cacheDir, onTrained);

  // The validation data goes first because it is small, and may turn out too small.
  const onTokenized = trackPhase("tokenizing", files, onProgress);
  const validation = validationSource && (await cachedDataset(validationSource, tokenizer, cacheDir, onTokenized));
  if (validation) {
    requireSample(`The validation data in ${validationSource.name}`, validation.counts.tokens, options.sequenceLength);
  }
  const train = await cachedDataset(trainSource, tokenizer, cacheDir, onTokenized);
  if (!validation) return holdOut(train, trainSource.name, tokenizer, options);
  requireSample(`The training data in ${trainSource.name}`, train.counts.tokens, options.sequenceLength);
  return pairUp(train, validation, tokenizer);
}

/** Validation files that lie in a training folder are not trained on, unless they are all that there is. */
function without(train: Source, validation: Source): Source {
  const heldOut = new Set(validation.files.map(({ realPath }) => realPath));
  const files = train.files.filter(({ inFolder, realPath }) => !(inFolder && heldOut.has(realPath)));
  return files.length > 0 ? { ...train, files } : train;
}

function pairUp(trainData: CachedDataset, validationData: CachedDataset, tokenizer: Tokenizer): Corpus {
  const train = openIndexed(trainData.prefix);
  const validation = openIndexed(validationData.prefix);
  return {
    tokenizer,
    train,
    validation,
    validationBytes: validationData.counts.bytes,
    documents: trainData.counts.documents + validationData.counts.documents,
    skipped: trainData.counts.skipped + validationData.counts.skipped,
    hash: hashJson([trainData.hash, validationData.hash]),
    close(): void {
      train.close();
      validation.close();
    },
  };
}

async function holdOut(data: CachedDataset, name: string, tokenizer: Tokenizer, split: SplitOptions): Promise<Corpus> {
  const { documents, tokens, skipped } = data.counts;
  const spans = splitTokens(name, tokens, split);
  const stream = openIndexed(data.prefix);
  const validation = joinSpans(stream, spans.validation);
  return {
    tokenizer,
    train: joinSpans(stream, spans.train),
    validation,
    validationBytes: await textBytes(validation, tokenizer),
    documents,
    skipped,
    hash: hashJson([data.hash, spans.validation]),
    close: () => stream.close(),
  };
}

async function textBytes(stream: TokenStream, tokenizer: Tokenizer): Promise<number> {
  const counts = new Float64Array(tokenizer.vocabSize);
  for (let start = 0; start < stream.length; start += TOKENS_A_READ) {
    for (const id of stream.read(start, Math.min(TOKENS_A_READ, stream.length - start))) (counts[id] as number)++;
    await setImmediate();
  }
  const isText = (id: number): boolean => id !== tokenizer.endOfTextId;
  return counts.reduce((sum, count, id) => (count > 0 && isText(id) ? sum + count * tokenizer.byteLength(id) : sum), 0);
}
