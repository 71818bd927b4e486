// @huggingface/hub's downloadFileToCacheDir is not used: it prints, cannot resume, verify, time out or report progress,
// writes no refs, and names a snapshot after each file's last commit, where Python would not find it.

import { createHash } from "node:crypto";
import { constants, createReadStream } from "node:fs";
import { open, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { hasCode, makeFolder, move } from "@offramp/base";
import { lockFolder } from "@offramp/checkpoint";
import { type RepositoryCache, sizeOf } from "./cache.js";
import { HubFault, type Patience, retrying } from "./faults.js";
import { request, withDeadline } from "./http.js";
import type { RemoteFile } from "./listing.js";
import type { Connection } from "./settings.js";

export interface DownloadProgress {
  readonly file: string;
  readonly doneBytes: number;
  readonly totalBytes: number;
}

export interface DownloadOptions extends Patience {
  /** Hears of each file that is not in the cache yet, as it arrives. */
  readonly onDownload?: ((progress: DownloadProgress) => void) | undefined;
}

const POLL_MILLISECONDS = 100;
const HASHED_AT_ONCE = 2 ** 20;

/** Puts a file's blob in the cache, or waits for the process that is already doing so. */
export async function downloadBlob(
  connection: Connection,
  cache: RepositoryCache,
  file: RemoteFile,
  { signal, onDownload, onNotice }: DownloadOptions,
): Promise<void> {
  const [blob, draft] = [cache.blob(file.etag), cache.draft(file.etag)];
  const isDone = async (): Promise<boolean> => (await sizeOf(blob)) === file.size;
  let reached = (await sizeOf(draft)) ?? 0;
  const report = (doneBytes: number): void => {
    reached = doneBytes;
    onDownload?.({ file: file.name, doneBytes, totalBytes: file.size });
  };

  const attempt = async (): Promise<void> => {
    if (await isDone()) return;
    await fillDraft(connection, file, draft, report, signal);
    if (!(await isIntact(draft, file, signal))) {
      await rm(draft, { force: true });
      throw new HubFault("what arrived does not have the size and hash that the Hub lists");
    }
    await move(draft, blob);
  };

  const lockPath = cache.lock(file.etag);
  while (!(await isDone())) {
    // Made here so that it stays. The lock would remove a folder of its own making from under those who wait.
    await makeFolder(lockPath);
    const lock = await lockFolder(lockPath, { signal, overridesSuspended: true }).catch((error) => {
      if (error.fault !== "in use") throw error;
    });
    if (!lock) {
      report((await sizeOf(draft)) ?? reached);
      await sleep(POLL_MILLISECONDS, undefined, { signal });
      continue;
    }
    try {
      await makeFolder(dirname(blob));
      return await retrying(attempt, { signal, onNotice }, () => reached);
    } catch (error) {
      // Whoever took the lock while this process was suspended has taken the draft away, to publish it.
      if (hasCode(error, "ENOENT") && (await isDone())) return;
      if (error instanceof HubFault) error.file = file.name;
      throw error;
    } finally {
      await lock.release();
    }
  }
}

/** Each byte is written at its own place and the draft is never cut, so even two writers leave it right. */
async function fillDraft(
  connection: Connection,
  { address, size }: RemoteFile,
  draft: string,
  report: (doneBytes: number) => void,
  caller: AbortSignal | undefined,
): Promise<void> {
  const handle = await open(draft, constants.O_WRONLY | constants.O_CREAT);
  try {
    const { size: start } = await handle.stat();
    if (start >= size) return;
    report(start);
    await withDeadline(connection.stallSeconds, caller, async (signal, renew) => {
      const headers = { "accept-encoding": "identity", ...(start > 0 && { range: `bytes=${start}-` }) };
      const response = await request(connection, address, { signal, headers });
      // A server that ignores ranges sends it all.
      let position = Number(/^bytes (\d+)-/.exec(response.headers.get("content-range") ?? "")?.[1] ?? 0);
      if (position > start) throw new HubFault("it sent the wrong part of the file");
      for await (const bytes of response.body ?? []) {
        if (position + bytes.length > size) throw new HubFault("it sent more than the size that it lists");
        renew();
        for (let done = 0; done < bytes.length; ) {
          done += (await handle.write(bytes, done, bytes.length - done, position + done)).bytesWritten;
        }
        position += bytes.length;
        report(position);
      }
      if (position < size) throw new HubFault("the connection closed early");
    });
    await handle.sync();
  } finally {
    await handle.close();
  }
}

/** A large file's etag is its SHA-256, and a small one's is its id in Git. Any other kind cannot be checked. */
async function isIntact(path: string, { size, etag }: RemoteFile, signal: AbortSignal | undefined): Promise<boolean> {
  if ((await sizeOf(path)) !== size) return false;
  if (!/^([0-9a-f]{40}|[0-9a-f]{64})$/.test(etag)) return true;
  const gitHeader = `blob ${size}\0`;
  for (const header of etag.length === 64 ? ["", gitHeader] : [gitHeader, ""]) {
    const hash = createHash(etag.length === 64 ? "sha256" : "sha1").update(header);
    for await (const bytes of createReadStream(path, { highWaterMark: HASHED_AT_ONCE, signal })) hash.update(bytes);
    if (hash.digest("hex") === etag) return true;
  }
  return false;
}
