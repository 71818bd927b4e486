// Knows a file of weights by the hash of all its bytes, and remembers that hash for as long as the file is untouched.
import { type FileHandle, readFile } from "node:fs/promises";
import { join } from "node:path";
import { shortHash } from "./entry.js";
import type { CacheFolder } from "./folder.js";

const CHUNK_BYTES = 2 ** 22;
/** As many as Node has threads for reading and hashing. */
const LANES = 4;
const SAMPLES = { count: 8, bytes: 4096 } as const;
/** The coarsest clock of any file system. Until it has ticked, a further write may leave a file's times as they are. */
const TICK_MS = 2000;

interface Stamp {
  /** Changes with every write: a program can put the size and mtime back, but not the ctime. */
  readonly id: string;
  readonly bytes: number;
  readonly changedAt: number;
}

async function readAt(file: FileHandle, target: Buffer, position: number): Promise<Buffer> {
  let filled = 0;
  while (filled < target.length) {
    const { bytesRead } = await file.read(target, filled, target.length - filled, position + filled);
    if (bytesRead === 0) break;
    filled += bytesRead;
  }
  return target.subarray(0, filled);
}

/** Of the open file and not of its path, which may lead to another by now. */
async function stampOf(file: FileHandle): Promise<Stamp> {
  const { dev, ino, size, mtimeNs, ctimeNs, ctimeMs } = await file.stat({ bigint: true });
  const bytes = Number(size);
  // Read-only images that were built alike can have the same numbers and times for different files.
  const samples = Array.from({ length: SAMPLES.count }, (_, at) =>
    readAt(file, Buffer.alloc(SAMPLES.bytes), Math.floor((bytes * at) / SAMPLES.count)),
  );
  const numbers = Buffer.from([dev, ino, size, mtimeNs, ctimeNs].join());
  return {
    id: shortHash(Buffer.concat([numbers, ...(await Promise.all(samples))])),
    bytes,
    changedAt: Number(ctimeMs),
  };
}

/** A hash of its chunks' hashes, so that several cores can work on it. */
async function hashContents(file: FileHandle, bytes: number): Promise<string> {
  // A program that has the file mapped can write to a dirty page with no change of times, but not to a clean one.
  await file.datasync().catch(() => {});
  const hashes: Uint8Array[] = [];
  let next = 0;
  const lane = async (): Promise<void> => {
    const buffer = Buffer.allocUnsafeSlow(Math.min(bytes, CHUNK_BYTES));
    for (let chunk = next++; chunk * CHUNK_BYTES < bytes; chunk = next++) {
      const contents = (await readAt(file, buffer, chunk * CHUNK_BYTES)) as Buffer<ArrayBuffer>;
      hashes[chunk] = new Uint8Array(await crypto.subtle.digest("SHA-256", contents));
    }
  };
  await Promise.all(Array.from({ length: LANES }, lane));
  return shortHash(Buffer.concat(hashes));
}

export interface Source {
  readonly hash: string;
  readonly bytes: number;
  /** Whether all that has been read from the file so far belongs to `hash`. */
  isUnchanged(): Promise<boolean>;
}

/** Undefined if the file's times cannot show a change: they are zero, or from a clock that is ahead of ours. */
export async function identify(file: FileHandle, folder: CacheFolder): Promise<Source | undefined> {
  const { id, bytes, changedAt } = await stampOf(file);
  if (changedAt < TICK_MS || changedAt > Date.now() + TICK_MS) return undefined;
  const name = `${id}.source`;
  const hasSameStamp = async (): Promise<boolean> => (await stampOf(file)).id === id;
  const remembered = await readFile(join(folder.path, name), "utf8").catch(() => "");
  let isSettled = /^[0-9a-f]{32}$/.test(remembered);
  if (isSettled) await folder.markUsed(name);

  async function hashAnew(): Promise<string> {
    const hasTicked = Date.now() > changedAt + TICK_MS;
    const hash = await hashContents(file, bytes);
    isSettled = hasTicked && (await hasSameStamp());
    if (isSettled) await folder.add(name, [Buffer.from(hash)]);
    return hash;
  }

  const hash = isSettled ? remembered : await hashAnew();
  let hasChanged = false;
  return {
    hash,
    bytes,
    async isUnchanged(): Promise<boolean> {
      hasChanged ||= !(await hasSameStamp()) || (!isSettled && (await hashAnew()) !== hash);
      return !hasChanged;
    },
  };
}
