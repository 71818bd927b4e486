// PREFIX.idx.json: what `prepare` made a token pair from. Megatron's own two files have no room for it.
import { readFileSync } from "node:fs";
import { InputError } from "@offramp/base";
import { DraftFile } from "./draft-file.js";
import type { DataFile } from "./files.js";
import { hashFile } from "./hashing.js";
import { probeHash } from "./indexed-reader.js";
import { listSome } from "./notices.js";
import type { OnBytes } from "./progress.js";

const FORMAT_VERSION = 1;

/** A text file by the SHA-256 of its bytes, or a pair, of size 0, by its `probeHash`. */
export interface SourceIdentity {
  readonly size: number;
  readonly hash: string;
}

export interface PairRecord {
  /** The `probeHash` of the pair that it describes. */
  readonly tokens: string;
  readonly tokenizer: string;
  readonly sources: readonly SourceIdentity[];
  /** A hash of the settings by which the sources were read. */
  readonly reading: string;
}

export const prefixOf = (binPath: string): string => binPath.slice(0, -".bin".length);

export function writePairRecord(prefix: string, record: Omit<PairRecord, "tokens">): void {
  const draft = new DraftFile(`${prefix}.idx.json`);
  try {
    const json = { formatVersion: FORMAT_VERSION, tokens: probeHash(prefix), ...record };
    draft.appendBytes(Buffer.from(`${JSON.stringify(json, null, 2)}\n`));
    draft.finish();
    draft.publish();
  } finally {
    draft.discard();
  }
}

/** Undefined for a pair that another program made, or has replaced since. */
export function readPairRecord(prefix: string): PairRecord | undefined {
  const path = `${prefix}.idx.json`;
  let json: PairRecord & { formatVersion: number };
  try {
    json = JSON.parse(new TextDecoder().decode(readFileSync(path)));
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw damaged(path, cause);
  }
  if (json?.formatVersion > FORMAT_VERSION) {
    throw new InputError(
      `${path} has format version ${json.formatVersion}, and this Offramp reads up to version ${FORMAT_VERSION}. Upgrade Offramp.`,
    );
  }
  if (!Array.isArray(json?.sources) || typeof json.tokenizer !== "string") throw damaged(path);
  return json.tokens === probeHash(prefix) ? json : undefined;
}

function damaged(path: string, cause?: unknown): InputError {
  return new InputError(`${path} is damaged. Prepare the data again, or delete it to use the tokens unchecked.`, {
    cause,
  });
}

export async function identityOf(file: DataFile, onBytes?: OnBytes): Promise<SourceIdentity> {
  return { size: file.size, hash: file.isIndexed ? probeHash(prefixOf(file.path)) : await hashFile(file, onBytes) };
}

/** Leaves out a pair if all that it was made from is here too, and otherwise what of that is here. */
export async function withoutPreparedTwice(
  files: readonly DataFile[],
  onNotice?: (message: string) => void,
): Promise<readonly DataFile[]> {
  let kept = files;
  const hashes = new Map<DataFile, string>();
  for (const pair of files.length > 1 ? files.filter(({ isIndexed }) => isIndexed) : []) {
    const sources = (kept.includes(pair) && readPairRecord(prefixOf(pair.path))?.sources) || [];
    const sizes = new Set(sources.map(({ size }) => size));
    const wanted = new Set(sources.map(({ hash }) => hash));
    const present = new Set<DataFile>();
    for (const file of kept) {
      if (file === pair || !sizes.has(file.size)) continue;
      if (!hashes.has(file)) hashes.set(file, (await identityOf(file)).hash);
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
