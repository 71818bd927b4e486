import { existsSync } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { InputError } from "@offramp/tokenizer";
import { unreadable } from "./errors.js";

export interface DataFile {
  readonly path: string;
  /** With links resolved, so that two names for one file compare equal. */
  readonly realPath: string;
  readonly size: number;
  readonly modifiedMs: number;
  /** Was found by listing a folder, not named by the user. */
  readonly inFolder: boolean;
}

export interface Listing {
  readonly files: readonly DataFile[];
  /** How many files and folders inside the given folders were left out. */
  readonly ignored: number;
}

/** Hidden entries, and what Windows and macOS leave in folders and archives. */
const CLUTTER = /^(\..*|thumbs\.db|desktop\.ini|__macosx)$/i;

/** With `--data .`, a run is written among its own data, and has to find the same files when it resumes. */
function isRunFolder(path: string): boolean {
  return existsSync(join(path, "run.json")) && ["metrics.jsonl", "model"].some((name) => existsSync(join(path, name)));
}

/** Keeps the order of `paths`. A folder's entries are sorted by name, depth first, without `cacheDir` and any runs. */
export async function listFiles(paths: readonly string[], cacheDir?: string): Promise<Listing> {
  if (paths.length === 0) throw new InputError("No data was given. Name a file or a folder with --data.");
  const files: DataFile[] = [];
  let ignored = 0;

  const visit = async (path: string, ancestors: readonly string[]): Promise<void> => {
    try {
      const status = await stat(path);
      if (!status.isFile() && !status.isDirectory()) {
        throw new InputError(`${path} is a pipe or a device, which cannot be read twice. Save it to a file first.`);
      }
      const realPath = await realpath(path);
      if (status.isFile()) {
        files.push({ path, realPath, size: status.size, modifiedMs: status.mtimeMs, inFolder: ancestors.length > 0 });
        return;
      }
      if (ancestors.length > 0 && (isRunFolder(path) || (cacheDir && resolve(path) === resolve(cacheDir)))) {
        ignored++;
        return;
      }
      if (ancestors.includes(realPath)) {
        throw new InputError(`${path} links back to a folder that contains it. Remove the link.`);
      }
      for (const name of (await readdir(path)).sort(byPortableName)) {
        if (CLUTTER.test(name)) ignored++;
        else await visit(join(path, name), [...ancestors, realPath]);
      }
    } catch (error) {
      throw (error as NodeJS.ErrnoException).code === "ENOENT" ? missing(path) : unreadable(error, path);
    }
  };

  for (const path of paths) {
    const before = files.length;
    await visit(path, []);
    if (files.length === before)
      throw new InputError(`The folder ${path} is empty. Put text or JSON Lines files in it.`);
  }
  return { files, ignored };
}

/** No locale is involved, and it does not matter whether the file system stores accents composed. */
function byPortableName(a: string, b: string): number {
  return Buffer.compare(Buffer.from(a.normalize()), Buffer.from(b.normalize())) || (a < b ? -1 : 1);
}

function missing(path: string): InputError {
  if (path === "-") return new InputError("Data cannot be read from standard input. Save it to a file first.");
  if (/^\w+:\/\//.test(path)) return new InputError(`${path} is a URL. Download it, and name the file.`);
  const remedy = /[*?]/.test(path) ? "Patterns are not expanded: name the files or their folder." : "Check the path.";
  return new InputError(`${path} does not exist. ${remedy}`);
}
