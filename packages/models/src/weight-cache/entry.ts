// An entry is a file of packed matrices end to end, then any input scales that were worked out for them, its index in
// JSON, and that index's length in four bytes. Its name is its group and the hash of the index, which has a
// checksum for all the rest.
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

const runSchema = z.object({ words: z.int().min(1), checksum: z.int().min(0) });
type Run = z.infer<typeof runSchema>;

const indexSchema = z.object({
  formatVersion: z.literal(FORMAT_VERSION),
  /** These two are only for people to read. */
  source: z.string(),
  weightType: z.string(),
  /** A matrix's memory may come in several runs of 32-bit words. */
  matrices: z.array(z.object({ key: z.string(), runs: z.array(runSchema), scales: runSchema.optional() })),
});
export type EntryIndex = z.infer<typeof indexSchema>;

export interface NewMatrix {
  readonly runs: readonly Float32Array[];
  readonly scales: Float32Array | undefined;
}

export interface MappedMatrix {
  readonly places: readonly Place[];
  readonly scales: Float32Array | undefined;
}

/** 128 bits of SHA-256. */
export const shortHash = (bytes: string | Uint8Array): string =>
  createHash("sha256").update(bytes).digest("hex").slice(0, 32);

export const groupOf = (name: string): string | undefined => /^(\w+)-\w+\.packed$/.exec(name)?.[1];

/** The name of the file that holds `matrices`, which are by key, and its contents. */
export function encodeEntry(
  storage: MatrixStorage,
  group: string,
  labels: Pick<EntryIndex, "source" | "weightType">,
  matrices: ReadonlyMap<string, NewMatrix>,
): [name: string, parts: NodeJS.ArrayBufferView[]] {
  const describe = (run: Float32Array): Run => ({ words: run.length, checksum: storage.checksum(run) });
  const described = [...matrices].map(([key, { runs, scales }]) => ({
    key,
    runs: runs.map(describe),
    scales: scales && describe(scales),
  }));
  const all = [...matrices.values()];
  const words = [...all.flatMap(({ runs }) => runs), ...all.flatMap(({ scales }) => (scales ? [scales] : []))];
  const json = Buffer.from(JSON.stringify({ formatVersion: FORMAT_VERSION, ...labels, matrices: described }));
  const length = Buffer.alloc(LENGTH_BYTES);
  length.writeUInt32LE(json.length);
  return [`${group}-${shortHash(json)}.packed`, [...words, json, length]];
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
 * Each matrix, by key, or undefined if any is damaged. The check takes one pass over memory that the first
 * token would have to bring in anyway. Throws if the file cannot be mapped.
 */
export function mapEntry(
  storage: MatrixStorage,
  path: string,
  { matrices }: EntryIndex,
): Map<string, MappedMatrix> | undefined {
  const buffer = storage.map(path);
  let rest = new Float32Array(buffer, 0, Math.floor(buffer.byteLength / Float32Array.BYTES_PER_ELEMENT));
  let last: Place | undefined;
  let isSound = true;
  const take = ({ words, checksum }: Run): Place => {
    if (last) last.following = words;
    last = { words: rest.subarray(0, words), following: 0 };
    isSound &&= words <= rest.length && storage.checksum(last.words) === checksum;
    rest = rest.subarray(words);
    return last;
  };
  const placed = matrices.map((matrix) => ({ ...matrix, places: matrix.runs.map(take) }));
  const mapped = new Map(
    placed.map(({ key, places, scales }) => [key, { places, scales: scales && take(scales).words }]),
  );
  return isSound ? mapped : undefined;
}
