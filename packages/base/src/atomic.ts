// Files and folders that appear whole or not at all. write-file-atomic and atomically write one file from memory: they
// take no folder and no file in pieces, do not flush the rename, and leave behind what a killed writer had begun.
import { type FileHandle, link, lstat, mkdir, open, readdir, realpath, rename, rm, stat } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { explainingFileErrors, fileError, hasCode, unlessMissing } from "./file-errors.js";
import { listFiles, makeFolder } from "./folders.js";
import { InputError } from "./input-error.js";

const ON_WINDOWS: boolean = process.platform === "win32";
const TEMPORARY_NAME: RegExp = /^\.(.+)\.partial-[0-9a-f]{12}$/s;

/** After a crash at any moment, `path` holds its old contents or the new. One writer to a path at a time. */
export async function writeFileAtomically(path: string, contents: string | Uint8Array): Promise<void> {
  await replaceFile(path, (file) => file.writeFile(contents));
}

/** `writeFileAtomically` for contents that are written piece by piece. */
export async function replaceFile(path: string, write: (file: FileHandle) => Promise<void>): Promise<void> {
  await writeThen(move, path, write);
}

/** As `replaceFile`, but whatever has come to be at `path` in the meantime stays, and the write is refused. */
export async function createFile(path: string, write: (file: FileHandle) => Promise<void>): Promise<void> {
  const publish = async (temporary: string, target: string): Promise<void> => {
    try {
      // Unlike a rename, a link never replaces. Some file systems have none.
      await link(temporary, target);
    } catch {
      if (await unlessMissing(lstat(target))) throw new InputError(`${path} exists. Move it, or choose another path.`);
      return move(temporary, target);
    }
    await remove(temporary);
  };
  await writeThen(publish, path, write);
}

async function writeThen(
  publish: typeof move,
  path: string,
  write: (file: FileHandle) => Promise<void>,
): Promise<void> {
  await withTemporary(path, (temporary, target) =>
    explainingFileErrors("write", path, async () => {
      const file = await open(temporary, "wx+");
      try {
        await write(file);
        await file.sync();
      } finally {
        await file.close();
      }
      await publish(temporary, target);
    }),
  );
}

/**
 * Lets `write` fill an empty folder, which then replaces whatever folder is at `path`. After a crash at any moment,
 * `path` holds the old folder, the new one or nothing, but never part of one. One writer to a path at a time.
 */
export async function writeFolderAtomically(
  path: string,
  write: (temporaryFolder: string) => Promise<void>,
): Promise<void> {
  await withTemporary(path, async (temporary, target) => {
    const existing = await unlessMissing(stat(target));
    if (existing && !existing.isDirectory()) {
      throw new InputError(`Cannot write the folder ${path}: a file has that name. Move it, or choose another path.`);
    }
    await explainingFileErrors("write", path, () => mkdir(temporary));
    try {
      await write(temporary);
    } catch (error) {
      // Only a lack of room to write is surely about this folder: other errors may concern a file that `write` was reading.
      throw hasCode(error, "ENOSPC", "EDQUOT", "EFBIG", "EROFS") ? fileError("write", path, error) : error;
    }
    await explainingFileErrors("write", path, async () => {
      await syncTree(temporary);
      await (existing ? swapFolder(temporary, target) : move(temporary, target));
    });
  });
}

/** Renames the folder first, so that a crash cannot leave part of it under its own name. */
export async function removeFolderAtomically(path: string): Promise<void> {
  const doomed = temporaryPath(path);
  await explainingFileErrors("delete", path, async () => {
    await move(path, doomed);
    await remove(doomed);
  });
}

/** Deletes what interrupted writes left in `folder`, for the targets whose names `matches` accepts. */
export async function removeLeftovers(folder: string, matches: (targetName: string) => boolean): Promise<void> {
  for (const name of (await unlessMissing(readdir(folder))) ?? []) {
    const targetName = TEMPORARY_NAME.exec(name)?.[1];
    if (targetName !== undefined && matches(targetName)) await remove(join(folder, name));
  }
}

async function withTemporary(
  path: string,
  publish: (temporary: string, target: string) => Promise<void>,
): Promise<void> {
  const target = await explainingFileErrors("write", path, async () => {
    // Follow a link, because users point large outputs at another disk that way.
    const resolved = (await unlessMissing(realpath(path))) ?? resolve(path);
    const parent = dirname(resolved);
    await makeFolder(parent);
    await removeLeftovers(parent, (name) => name === basename(resolved));
    return resolved;
  });
  const temporary = temporaryPath(target);
  try {
    await publish(temporary, target);
  } catch (error) {
    // The first error is the one to report, and the next write removes whatever stays.
    await remove(temporary).catch(() => undefined);
    throw error;
  }
  await syncFolder(dirname(target));
}

/** No portable call replaces a folder that has files in it, so the old one steps aside first. */
async function swapFolder(replacement: string, target: string): Promise<void> {
  const old = temporaryPath(target);
  await move(target, old);
  try {
    await move(replacement, target);
  } catch (error) {
    await move(old, target);
    throw error;
  }
  // The renames must be on disk before the old files start to go.
  await syncFolder(dirname(target));
  await remove(old);
}

/** A sibling, because a rename is atomic only within one file system. */
function temporaryPath(target: string): string {
  return join(dirname(target), `.${basename(target)}.partial-${crypto.randomUUID().slice(-12)}`);
}

/** A rename that waits for whatever briefly holds the file. */
export async function move(from: string, to: string): Promise<void> {
  for (let delay = 10; ; delay *= 2) {
    try {
      return await rename(from, to);
    } catch (error) {
      // On Windows, virus scanners and indexers hold new files open for a moment.
      if (!ON_WINDOWS || !hasCode(error, "EPERM", "EACCES", "EBUSY") || delay > 2000) throw error;
      await sleep(delay);
    }
  }
}

function remove(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true, maxRetries: 3 });
}

async function syncTree(root: string): Promise<void> {
  const folders = new Set([root]);
  for (const name of await listFiles(root)) {
    const path = join(root, name);
    // Windows flushes only files that are open for writing; elsewhere that would fail on read-only ones.
    await sync(path, ON_WINDOWS ? "r+" : "r");
    for (let folder = dirname(path); !folders.has(folder); folder = dirname(folder)) folders.add(folder);
  }
  for (const folder of folders) await syncFolder(folder);
}

async function syncFolder(folder: string): Promise<void> {
  try {
    await sync(folder, "r");
  } catch (error) {
    // Windows and some network file systems cannot flush a folder.
    if (!hasCode(error, "EPERM", "EISDIR", "EINVAL", "ENOTSUP", "EBADF")) throw error;
  }
}

async function sync(path: string, flags: string): Promise<void> {
  const handle = await open(path, flags);
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}
