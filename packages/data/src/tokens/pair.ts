// A token pair: PREFIX.bin and PREFIX.idx, which may be far too large to read through before a run starts.

import { existsSync } from "node:fs";
import { checkFormatVersion, InputError, readJsonFile, writeFileAtomically } from "@offramp/base";
import type { Tokenizer } from "@offramp/tokenizer";
import { listSome } from "../common/messages.js";
import type { OnBytes, ReadOptions } from "../common/options.js";
import { hashFile } from "../files/hashing.js";
import type { DataFile } from "../files/listing.js";
import { openIndexed, probeHash } from "./indexed-reader.js";
import type { TokenStream } from "./stream.js";

const FORMAT_VERSION = 1;

/** PREFIX.idx.json: what `prepare` made a pair from. Megatron's own two files have no room for it. */
interface PairRecord {
  /** The `probeHash` of the pair that it describes. */
  readonly tokens: string;
  readonly tokenizer: string;
  /** Each by its `contentHash`. A pair has the size 0. */
  readonly sources: readonly { readonly size: number; readonly hash: string }[];
  /** A hash of the settings by which the sources were read. */
  readonly reading: string;
}

export const prefixOf = (binPath: string): string => binPath.slice(0, -".bin".length);

export function writePairRecord(prefix: string, record: Omit<PairRecord, "tokens">): Promise<void> {
  const json = { formatVersion: FORMAT_VERSION, tokens: probeHash(prefix), ...record };
  return writeFileAtomically(`${prefix}.idx.json`, `${JSON.stringify(json, null, 2)}\n`);
}

/** Undefined for a pair that another program made, or has replaced since. */
export async function readPairRecord(prefix: string): Promise<PairRecord | undefined> {
  const path = `${prefix}.idx.json`;
  if (!existsSync(path)) return undefined;
  const json = Object(await readJsonFile(path).catch(() => undefined));
  if (json.formatVersion > FORMAT_VERSION) checkFormatVersion(path, json.formatVersion, FORMAT_VERSION);
  if (!Array.isArray(json.sources) || typeof json.tokenizer !== "string") {
    throw new InputError(`${path} is damaged. Prepare the data again, or delete it to use the tokens unchecked.`);
  }
  return json.tokens === probeHash(prefix) ? json : undefined;
}

/** The SHA-256 of a text file's bytes, or a pair's `probeHash`. */
export async function contentHash(file: DataFile, onBytes?: OnBytes): Promise<string> {
  return file.isIndexed ? probeHash(prefixOf(file.path)) : hashFile(file, onBytes);
}

/** Leaves out a pair if all that it was made from is here too, and otherwise what of that is here. */
export async function withoutPreparedTwice(
  files: readonly DataFile[],
  { onNotice }: ReadOptions,
): Promise<readonly DataFile[]> {
  let kept = files;
  const hashes = new Map<DataFile, string>();
  for (const pair of files.length > 1 ? files.filter(({ isIndexed }) => isIndexed) : []) {
    const sources = (kept.includes(pair) && (await readPairRecord(prefixOf(pair.path)))?.sources) || [];
    const sizes = new Set(sources.map(({ size }) => size));
    const wanted = new Set(sources.map(({ hash }) => hash));
    const present = new Set<DataFile>();
    for (const file of kept) {
      if (file === pair || !sizes.has(file.size)) continue;
      if (!hashes.has(file)) hashes.set(file, await contentHash(file));
      if (wanted.has(hashes.get(file) as string)) present.add(file);
    }
    if (present.size === 0) continue;
    const isWhole = new Set([...present].map((file) => hashes.get(file))).size === wanted.size;
    kept = kept.filter((file) => (isWhole ? file !== pair : !present.has(file)));
    const names = listSome([...present].map(({ path }) => path));
    onNotice?.(`${pair.path} was made from ${names}, so ${isWhole ? "it is left out" : "only its tokens are read"}.`);
  }
  return kept;
}

/** Opens a pair that the user brings. `path` is that of PREFIX.bin. */
export async function openPair(
  path: string,
  tokenizer: Tokenizer,
): Promise<{ stream: TokenStream; documents: number; hash: string }> {
  const prefix = prefixOf(path);
  if (((await readPairRecord(prefix))?.tokenizer ?? tokenizer.hash) !== tokenizer.hash) {
    throw new InputError(
      `${path} was prepared with another tokenizer, so its ids would mean other text. Use that tokenizer, or ` +
        "prepare the text again with this one.",
    );
  }
  const hash = probeHash(prefix, tokenizer.hash, tokenizer.vocabSize);
  const stream = openIndexed(prefix, tokenizer.vocabSize);
  return { stream, documents: stream.documents, hash };
}
