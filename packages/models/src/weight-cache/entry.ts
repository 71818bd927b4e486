// An entry is a file of packed matrices end to end, then its index in JSON, then that index's length in four bytes.
// Its name is its group and the hash of the index, which has a checksum for all the rest.
import { createHash } from "node:crypto";
import { open } from "node:fs/promises";
import { join } from "node:path";
import type { MatrixStorage, Place } from "@offramp/kernels";
import { z } from "zod";
import { type CacheFolder, isPrivate } from "./folder.js";

/** It is part of every group's key too, so that releases with different formats leave each other's entries alone. */
export const FORMAT_VERSION = 1;
const LENGTH_BYTES = 4;
const MOST_INDEX_BYTES = 2 ** 24;

const indexSchema = z.object({
  formatVersion: z.literal(FORMAT_VERSION),
  /** These two are only for people to read. */
  source: z.string(),
  weightType: z.string(),
  /** A matrix's memory may come in several runs of 32-bit words. */
  matrices: z.array(
    z.object({ key: z.string(), runs: z.array(z.object({ words: z.int().min(1), checksum: z.int().min(0) })) }),
  ),
});
export type EntryIndex = z.infer<typeof indexSchema>;

/** 128 bits of SHA-256. */
export const shortHash = (bytes: string | Uint8Array): string =>
  createHash("sha256").update(bytes).digest("hex").slice(0, 32);

export const groupOf = (name: string): string | undefined => /^(\w+)-\w+\.packed$/.exec(name)?.[1];

/** The name of the file that holds `matrices`, which are by key, and its contents. */
export function encodeEntry(
  storage: MatrixStorage,
  group: string,
  labels: Pick<EntryIndex, "source" | "weightType">,
  matrices: ReadonlyMap<string, readonly Float32Array[]>,
): [name: string, parts: NodeJS.ArrayBufferView[]] {
  const described = [...matrices].map(([key, runs]) => ({
    key,
    runs: runs.map((run) => ({ words: run.length, checksum: storage.checksum(run) })),
  }));
  const json = Buffer.from(JSON.stringify({ formatVersion: FORMAT_VERSION, ...labels, matrices: described }));
  const length = Buffer.alloc(LENGTH_BYTES);
  length.writeUInt32LE(json.length);
  return [`${group}-${shortHash(json)}.packed`, [...[...matrices.values()].flat(), json, length]];
}

/** Undefined if the file is gone, damaged, of another version or not this user's own. */
export async function readIndex({ path }: CacheFolder, name: string): Promise<EntryIndex | undefined> {
  const file = await open(join(path, name)).catch(() => undefined);
  if (!file) return undefined;
  try {
    const status = await file.stat();
    const before = async (end: number, bytes: number): Promise<Buffer> =>
      (await file.read(Buffer.alloc(bytes), 0, bytes, Math.max(0, end - bytes))).buffer;
    const length = (await before(status.size, LENGTH_BYTES)).readUInt32LE();
    const json = await before(status.size - LENGTH_BYTES, Math.min(length, MOST_INDEX_BYTES));
    const isSound = isPrivate(status) && name.endsWith(`-${shortHash(json)}.packed`);
    return isSound ? indexSchema.parse(JSON.parse(json.toString())) : undefined;
  } catch {
    return undefined;
  } finally {
    await file.close();
  }
}

/**
 * The places of each matrix, by key, or undefined if any is damaged. The check takes one pass over memory that the first
 * token would have to bring in anyway. Throws if the file cannot be mapped.
 */
export function mapEntry(storage: MatrixStorage, path: string, index: EntryIndex): Map<string, Place[]> | undefined {
  const buffer = storage.map(path);
  let rest = new Float32Array(buffer, 0, Math.floor(buffer.byteLength / Float32Array.BYTES_PER_ELEMENT));
  let last: Place | undefined;
  const placesOf = new Map<string, Place[]>();
  for (const { key, runs } of index.matrices) {
    const places: Place[] = [];
    for (const { words, checksum } of runs) {
      if (last) last.following = words;
      last = { words: rest.subarray(0, words), following: 0 };
      if (words > rest.length || storage.checksum(last.words) !== checksum) return undefined;
      rest = rest.subarray(words);
      places.push(last);
    }
    placesOf.set(key, places);
  }
  return placesOf;
}
