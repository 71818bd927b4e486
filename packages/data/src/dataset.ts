import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { formatCount, InputError } from "@offramp/base";
import { loadTokenizer, type Tokenizer, trainTokenizer } from "@offramp/tokenizer";
import { cached } from "./cache.js";
import { readDocuments } from "./documents.js";
import { type Documents, fingerprintsOf, HashList, spanOf } from "./fingerprints.js";
import { checkUnchanged, hashFile, hashJson } from "./hashing.js";
import { openIndexedInput } from "./indexed-input.js";
import { documentLengths, openIndexed } from "./indexed-reader.js";
import { prefixOf } from "./pair-record.js";
import { writeDataset } from "./prepare.js";
import { type OnBytes, trackPhase } from "./progress.js";
import { findSource, readingKey, runsOf, type Source, type SourceOptions, type SourceText } from "./source.js";
import { boundaryIds, speltNotice, textBetween } from "./special-tokens.js";
import { listHeldOut } from "./split-listing.js";
import { textBytes } from "./text-bytes.js";
import { concatenate, joinSpans, mergeSpans, type TokenStream } from "./token-stream.js";
import type { DatasetCounts, TokenizingOptions } from "./tokenize.js";

export interface Dataset extends DatasetCounts {
  readonly stream: TokenStream;
}

/** A source's tokens, open for reading. */
export interface Tokens extends Documents, Pick<Dataset, "documents" | "skipped"> {
  /** Of the tokens, so it does not change with how the text was stored. */
  readonly hash: string;
  /** The text's length in UTF-8. It has to read an indexed dataset through. */
  bytes(): number;
}

export type HashedText = SourceText & { readonly hash: string };
export type HashedSource = Source<HashedText>;
type CachingOptions = TokenizingOptions & { readonly cacheDir: string };

/** A token pair that is longer than this is not read through to look for copies, so that a run on it starts at once. */
const LONGEST_SEARCHED_PAIR = 2 ** 28;

/**
 * Tokenizes the files, unless the cache already has the same content under the same tokenizer. Of a folder with splits
 * it reads the test split, or else the validation split.
 */
export async function openDataset(
  options: SourceOptions & { readonly tokenizer: Tokenizer; readonly cacheDir: string },
): Promise<Dataset> {
  const { onProgress } = options;
  const found = await findSource(options, await listHeldOut(options, "test"));
  const source = await hashSource(found, trackPhase("hashing", found.files, onProgress));
  const tokens = await openTokens(source, options, trackPhase("tokenizing", source.files, onProgress));
  const { stream, documents, skipped } = tokens;
  try {
    return { stream, documents, tokens: stream.length, skipped, bytes: tokens.bytes() };
  } catch (error) {
    stream.close();
    throw error;
  }
}

export async function hashSource(source: Source, onBytes: OnBytes): Promise<HashedSource> {
  const files: HashedSource["files"][number][] = [];
  for (const file of source.files) files.push(file.isIndexed ? file : { ...file, hash: await hashFile(file, onBytes) });
  return { ...source, files };
}

function keyOf(files: readonly HashedText[], options: Omit<SourceOptions, "paths">): unknown {
  return [files.map(({ hash }) => hash), readingKey(files, options)];
}

/** Text comes from the cache, and indexed datasets are read where they lie. */
export async function openTokens(source: HashedSource, options: CachingOptions, onBytes: OnBytes): Promise<Tokens> {
  const runs = runsOf(source.files);
  const parts: Tokens[] = [];
  try {
    for (const run of runs) {
      parts.push(Array.isArray(run) ? await cachedTokens(run, options, onBytes) : openPair(run.path, options));
    }
    const texts = parts.filter((_, at) => Array.isArray(runs[at]));
    if (options.rules !== 1 && texts.length > 0 && texts.length < parts.length) {
      const known = new HashList(await Promise.all(texts.map((text) => fingerprintsOf(text, options.tokenizer))));
      for (const [at, run] of runs.entries()) {
        if (!Array.isArray(run)) parts[at] = await withoutKnown(run.path, parts[at] as Tokens, known, options);
      }
    }
  } catch (error) {
    for (const { stream } of parts) stream.close();
    throw error;
  }
  const sum = (countOf: (part: Tokens) => number): number => parts.reduce((total, part) => total + countOf(part), 0);
  const hashes = parts.map(({ hash }) => hash);
  return {
    stream: concatenate(parts.map(({ stream }) => stream)),
    documents: sum(({ documents }) => documents),
    skipped: sum(({ skipped }) => skipped) + source.ignored,
    hash: hashes.length === 1 ? (hashes[0] as string) : hashJson(hashes),
    bytes: () => sum((part) => part.bytes()),
    *lengths(): Generator<number> {
      for (const part of parts) yield* part.lengths();
    },
  };
}

function openPair(path: string, { tokenizer, rules, onNotice }: CachingOptions): Tokens {
  const input = openIndexedInput(path, tokenizer);
  const { stream } = input;
  const lengths = (): Iterable<number> => {
    if (stream.length <= LONGEST_SEARCHED_PAIR) return documentLengths(prefixOf(path));
    onNotice?.(
      `${path} is too large to search for documents that occur twice. One may be both trained on and held out.`,
    );
    return [-stream.length];
  };
  return { ...input, lengths, skipped: 0, bytes: () => textBytes(stream, tokenizer, boundaryIds(tokenizer, rules)) };
}

/** A pair without the documents of the text that lies beside it, from which it may have been made. */
async function withoutKnown(path: string, pair: Tokens, known: HashList, options: CachingOptions): Promise<Tokens> {
  const { tokenizer, onNotice } = options;
  const documents = await fingerprintsOf(pair, tokenizer);
  const kept = [...documents.hashes.keys()].filter((at) => known.indexOf(documents.hashes[at] as number) < 0);
  const repeated = documents.hashes.length - kept.length;
  if (repeated === 0) return pair;
  onNotice?.(`${path} repeats ${formatCount(repeated)} documents of the text beside it. They are read once.`);
  const spans = kept.map((at) => spanOf(documents, at));
  const stream = joinSpans(pair.stream, mergeSpans(spans));
  return {
    ...{ ...pair, stream, documents: kept.length, hash: hashJson([pair.hash, stream.length]) },
    lengths: () => spans.map(({ length }) => length),
    bytes: () => textBytes(stream, tokenizer, boundaryIds(tokenizer)),
  };
}

async function cachedTokens(files: readonly HashedText[], options: CachingOptions, onBytes: OnBytes): Promise<Tokens> {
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

export function requireText(files: Source["files"]): void {
  const pair = files.find(({ isIndexed }) => isIndexed);
  if (!pair) return;
  throw new InputError(`${pair.path} holds tokens, not text. Give \`tokenizer\` the one that it was prepared with.`);
}

export type TokenizerRecipe = Parameters<typeof trainTokenizer>[1];

export async function cachedTokenizer(
  sources: readonly HashedSource[],
  { vocabSize, kind = "byte-bpe", specialTokens = [] }: TokenizerRecipe,
  options: SourceOptions & { readonly cacheDir: string },
): Promise<Tokenizer> {
  const files = sources.flatMap((source) => source.files.filter((file) => !file.isIndexed));
  const onBytes = trackPhase("training tokenizer", files, options.onProgress);
  const spelt = options.specialTokens === "tokens" ? ["<|endoftext|>", ...specialTokens] : [];
  async function* texts(): AsyncGenerator<string> {
    for (const file of files) {
      for await (const pieces of readDocuments(file, { ...options, onBytes })) {
        for (const { text, endsDocument } of pieces) {
          yield* textBetween(text, spelt);
          // One record can be a hundred megabytes, and the caller's event loop has to keep turning.
          if (!endsDocument) await setImmediate();
        }
      }
    }
  }
  const { folder } = await cached(
    options.cacheDir,
    "tokenizers",
    [keyOf(files, options), vocabSize, kind, specialTokens],
    async (draft) => {
      const tokenizer = await trainTokenizer(texts(), { vocabSize, kind, specialTokens });
      await checkUnchanged(files);
      await tokenizer.save(draft);
      return null;
    },
  );
  return loadTokenizer(folder);
}
