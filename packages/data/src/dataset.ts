import { join } from "node:path";
import { loadTokenizer, type Tokenizer, trainTokenizer } from "@offramp/tokenizer";
import { cached } from "./cache.js";
import { readDocuments } from "./documents.js";
import { checkUnchanged, type HashedSource, hashSource } from "./hashing.js";
import { openIndexed } from "./indexed-reader.js";
import { type DatasetCounts, writeDataset } from "./prepare.js";
import { type OnBytes, trackPhase } from "./progress.js";
import { findSource, type SourceOptions } from "./source.js";
import type { TokenStream } from "./token-stream.js";

export interface Dataset extends DatasetCounts {
  readonly stream: TokenStream;
}

/** Tokenizes the files, unless the cache already has the same content under the same tokenizer. */
export async function openDataset(
  options: SourceOptions & { readonly tokenizer: Tokenizer; readonly cacheDir: string },
): Promise<Dataset> {
  const { tokenizer, cacheDir, onProgress } = options;
  const found = await findSource(options);
  const source = await hashSource(found, trackPhase("hashing", found.files, onProgress));
  const onBytes = trackPhase("tokenizing", source.files, onProgress);
  const { prefix, counts } = await cachedDataset(source, tokenizer, cacheDir, onBytes);
  return { stream: openIndexed(prefix), ...counts };
}

export interface CachedDataset {
  readonly prefix: string;
  readonly counts: DatasetCounts;
  /** Of the tokens, so it does not change with how the text was stored. */
  readonly hash: string;
}

export async function cachedDataset(
  source: HashedSource,
  tokenizer: Tokenizer,
  cacheDir: string,
  onBytes: OnBytes,
): Promise<CachedDataset> {
  const { folder, summary, hashes } = await cached(
    cacheDir,
    "datasets",
    [source.hash, tokenizer.hash],
    async (draft) => {
      const counts = await writeDataset(source, tokenizer, join(draft, "tokens"), onBytes);
      await checkUnchanged(source);
      return counts;
    },
  );
  return {
    prefix: join(folder, "tokens"),
    counts: { ...summary, skipped: summary.skipped + source.ignored },
    hash: hashes["tokens.bin"] as string,
  };
}

export async function cachedTokenizer(
  source: HashedSource,
  vocabSize: number,
  cacheDir: string,
  onBytes: OnBytes,
): Promise<Tokenizer> {
  async function* texts(): AsyncGenerator<string> {
    for (const { path } of source.files) {
      for await (const { text } of readDocuments(path, source.textField, onBytes)) yield text;
    }
  }
  const { folder } = await cached(cacheDir, "tokenizers", [source.hash, vocabSize], async (draft) => {
    const tokenizer = await trainTokenizer(texts(), { vocabSize });
    await checkUnchanged(source);
    await tokenizer.save(draft);
    return null;
  });
  return loadTokenizer(folder);
}
