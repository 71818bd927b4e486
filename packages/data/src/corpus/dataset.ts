import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { formatCount } from "@offramp/base";
import { loadTokenizer, type Tokenizer, type TrainOptions, trainTokenizer } from "@offramp/tokenizer";
import { type DataOptions, inTurn, type OnBytes, type ReadOptions, trackPhase } from "../common/options.js";
import { follows } from "../common/rules.js";
import { cached } from "../files/cache.js";
import { hashJson } from "../files/hashing.js";
import { checkUnchanged, type Listing } from "../files/listing.js";
import { listHeldOut } from "../files/split-listing.js";
import { readDocuments } from "../records/documents.js";
import { type Documents, fingerprintsOf, HashList, spansWhere } from "../tokens/fingerprints.js";
import { documentLengths, openIndexed } from "../tokens/indexed-reader.js";
import { openPair, prefixOf } from "../tokens/pair.js";
import { mergeSpans, type Span, totalLength } from "../tokens/spans.js";
import { speltNotice, type TokenizingOptions, textBytes } from "../tokens/special-tokens.js";
import { concatenate, joinSpans, type TokenStream } from "../tokens/stream.js";
import { type HashedFile, hashFiles, inspectFiles, nameOf, readingKey, runsOf } from "./source.js";
import { listDivided, scoredSpans } from "./split-file.js";
import { type DatasetCounts, writeDataset } from "./tokenize.js";

export interface Dataset extends DatasetCounts {
  readonly stream: TokenStream;
}

/** The tokens of some files, open for reading. */
export interface Tokens extends Documents, Pick<Dataset, "documents" | "skipped"> {
  /** Of the tokens, so it does not change with how the text was stored. */
  readonly hash: string;
  /** The text's length in UTF-8. It has to read an indexed dataset through. */
  bytes(): number;
}

type CachingOptions = TokenizingOptions & { readonly cacheDir: string };

/** A token pair that is longer than this is not read through to look for copies, so that a run on it starts at once. */
const LONGEST_SEARCHED_PAIR = 2 ** 28;

/**
 * Tokenizes the files, unless the cache already has the same content under the same tokenizer. Of a folder with splits
 * it reads the test split, or else the validation split, and so it does of data that the split file `heldOutBy` divides.
 */
export function openDataset(
  options: DataOptions & CachingOptions & { readonly heldOutBy?: string | undefined },
): Promise<Dataset> {
  return closingOnError(async (opened) => {
    const open = async (listing: Listing): Promise<Tokens> => {
      const found = await inspectFiles(listing, options);
      const files = await hashFiles(found, trackPhase("hashing", found, options));
      const tokens = await openTokens(files, options, trackPhase("tokenizing", files, options), opened);
      return { ...tokens, skipped: tokens.skipped + listing.ignored };
    };
    const { heldOutBy } = options;
    if (heldOutBy === undefined) {
      const { stream, documents, skipped, bytes } = await open(await listHeldOut(options));
      return { stream, documents, tokens: stream.length, skipped, bytes: bytes() };
    }
    const corpora = await inTurn(await listDivided(heldOutBy, options), async (listing) => {
      const { hash, stream } = await open(listing);
      return { name: nameOf(listing), hash, tokens: stream.length, stream };
    });
    const spans = await scoredSpans(heldOutBy, corpora, options);
    const stream = concatenate(corpora.map(({ stream }, at) => joinSpans(stream, spans[at] as Span[])));
    const bytes = textBytes(stream, options);
    return { stream, documents: totalLength(spans), tokens: stream.length, skipped: 0, bytes };
  });
}

/** If `work` fails, the streams that it has put in `opened` are closed. */
export function closingOnError<Result>(work: (opened: TokenStream[]) => Promise<Result>): Promise<Result> {
  const opened: TokenStream[] = [];
  return work(opened).catch((error) => {
    concatenate(opened).close();
    throw error;
  });
}

/** Text comes from the cache, and token pairs are read where they lie. */
export async function openTokens(
  files: readonly HashedFile[],
  options: CachingOptions,
  onBytes: OnBytes,
  opened: TokenStream[],
): Promise<Tokens> {
  const runs = runsOf(files);
  const parts = await inTurn(runs, async (run) => {
    const part = await (run[0].isIndexed ? pairTokens(run[0].path, options) : cachedTokens(run, options, onBytes));
    opened.push(part.stream);
    return part;
  });
  const texts = parts.filter((_, at) => !runs[at]?.[0].isIndexed);
  if (follows(options, "readOnce") && texts.length > 0 && texts.length < parts.length) {
    const known = new HashList(
      await inTurn(texts, async (text) => (await fingerprintsOf(text, options.tokenizer)).hashes),
    );
    for (const [at, [{ path, isIndexed }]] of runs.entries()) {
      if (isIndexed) parts[at] = await withoutKnown(path, parts[at] as Tokens, known, options);
    }
  }
  const sum = (countOf: (part: Tokens) => number): number => parts.reduce((total, part) => total + countOf(part), 0);
  const hashes = parts.map(({ hash }) => hash);
  return {
    stream: concatenate(parts.map(({ stream }) => stream)),
    documents: sum(({ documents }) => documents),
    skipped: sum(({ skipped }) => skipped),
    hash: hashes.length === 1 ? (hashes[0] as string) : hashJson(hashes),
    bytes: () => sum((part) => part.bytes()),
    *lengths(): Generator<number> {
      for (const part of parts) yield* part.lengths();
    },
  };
}

async function pairTokens(path: string, options: CachingOptions): Promise<Tokens> {
  const pair = await openPair(path, options.tokenizer);
  const lengths = (): Iterable<number> => {
    if (pair.stream.length <= LONGEST_SEARCHED_PAIR) return documentLengths(prefixOf(path));
    options.onNotice?.(
      `${path} is too large to search for documents that occur twice. One may be both trained on and held out.`,
    );
    return [-pair.stream.length];
  };
  return { ...pair, lengths, skipped: 0, bytes: () => textBytes(pair.stream, options) };
}

/** A pair without the documents of the text that lies beside it, from which it may have been made. */
async function withoutKnown(path: string, pair: Tokens, known: HashList, options: CachingOptions): Promise<Tokens> {
  const documents = await fingerprintsOf(pair, options.tokenizer);
  const spans = spansWhere(documents, (hash) => known.indexOf(hash) < 0);
  const repeated = documents.hashes.length - spans.length;
  if (repeated === 0) return pair;
  options.onNotice?.(`${path} repeats ${formatCount(repeated)} documents of the text beside it. They are read once.`);
  const stream = joinSpans(pair.stream, mergeSpans(spans));
  return {
    ...{ ...pair, stream, documents: spans.length, hash: hashJson([pair.hash, stream.length]) },
    lengths: () => spans.map(({ length }) => length),
    bytes: () => textBytes(stream, options),
  };
}

function keyOf(files: readonly HashedFile[], options: ReadOptions): unknown {
  return [files.map(({ hash }) => hash), readingKey(files, options)];
}

async function cachedTokens(files: readonly HashedFile[], options: CachingOptions, onBytes: OnBytes): Promise<Tokens> {
  const { tokenizer, cacheDir } = options;
  const key = [keyOf(files, options), tokenizer.hash];
  const { folder, summary, hashes } = await cached(cacheDir, "datasets", key, async (draft) => {
    const counts = await writeDataset(files, join(draft, "tokens"), options, onBytes);
    await checkUnchanged(files);
    return counts;
  });
  if (summary.spelt > 0) options.onNotice?.(speltNotice(summary.spelt));
  return {
    ...summary,
    lengths: () => documentLengths(join(folder, "tokens")),
    stream: openIndexed(join(folder, "tokens"), tokenizer.vocabSize),
    hash: hashes["tokens.bin"] as string,
    bytes: () => summary.bytes,
  };
}

/** Trains one on text files, unless the cache has it. */
export async function cachedTokenizer(
  files: readonly HashedFile[],
  { vocabSize, kind = "byte-bpe", specialTokens = [] }: TrainOptions,
  options: ReadOptions & { readonly cacheDir: string },
): Promise<Tokenizer> {
  const onBytes = trackPhase("training tokenizer", files, options);
  const spelt = options.specialTokens === "tokens" ? ["<|endoftext|>", ...specialTokens] : [];
  async function* texts(): AsyncGenerator<string> {
    for (const file of files) {
      for await (const pieces of readDocuments(file, { ...options, onBytes })) {
        for (const { text, endsDocument } of pieces) {
          // It is cut at the spellings of special tokens, so that no pieces of them are learnt.
          yield* spelt.reduce((parts, token) => parts.flatMap((part) => part.split(token)), [text]);
          // One record can be a hundred megabytes, and the caller's event loop has to keep turning.
          if (!endsDocument) await setImmediate();
        }
      }
    }
  }
  const key = [keyOf(files, options), vocabSize, kind, specialTokens];
  const { folder } = await cached(options.cacheDir, "tokenizers", key, async (draft) => {
    const tokenizer = await trainTokenizer(texts(), { vocabSize, kind, specialTokens });
    await checkUnchanged(files);
    await tokenizer.save(draft);
    return null;
  });
  return loadTokenizer(folder);
}
