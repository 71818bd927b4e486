import { existsSync, readdirSync, readFileSync } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { dirname, join, resolve, sep } from "node:path";
import { InputError } from "@offramp/base";
import { unreadable } from "../common/messages.js";
import type { DataOptions } from "../common/options.js";
import { follows } from "../common/rules.js";
import type { FileName } from "./chunks.js";
import { STANDARD_INPUT, spoolPipe } from "./spool.js";

export interface DataFile extends FileName {
  /** 0 for an indexed dataset, which is never read through. */
  readonly size: number;
  readonly modifiedMs: number;
  /** Was found in a folder or by a pattern, not named by the user. */
  readonly inFolder: boolean;
  /** That folder, or the one that the pattern starts in. */
  readonly root?: string;
  /** Stands for a `.bin` and its `.idx`. The paths are the former's. */
  readonly isIndexed: boolean;
}

export interface Listing {
  /** As the user gave them, for messages. */
  readonly paths: readonly string[];
  readonly files: readonly DataFile[];
  /** How many files and folders inside the given folders were left out. */
  readonly ignored: number;
}

/** Hidden entries, and what Windows and macOS leave in folders and archives. */
const CLUTTER = /^(\..*|thumbs\.db|desktop\.ini|__macosx)$/i;

/** Marks a run from its first moment, before it has written anything else. */
const RUN_LOCK = /^\.offramp-lock-/;

/** A run may be written among its own data, and has to find the same files when it resumes. */
function isRunFolder(path: string): boolean {
  if (readdirSync(path).some((name) => RUN_LOCK.test(name))) return true;
  return existsSync(join(path, "run.json")) && ["metrics.jsonl", "model"].some((name) => existsSync(join(path, name)));
}

/**
 * Keeps the order of `paths`. A folder's entries are sorted by name, depth first, without the cache, any runs, and
 * the `outputs` that the caller is about to write.
 */
export async function listFiles(options: DataOptions, outputs: readonly string[] = []): Promise<Listing> {
  const { paths, cacheDir } = options;
  requirePaths(paths);
  const files: DataFile[] = [];
  const seen = new Set<string>();
  let ignored = 0;
  let found = 0;
  let root: string | undefined;

  const skip = (): void => void ignored++;
  const isOurs = (folder: string): boolean =>
    isRunFolder(folder) || (cacheDir !== undefined && resolve(folder) === resolve(cacheDir));

  const add = async (path: string, inFolder: boolean, isIndexed: boolean, location: string = path): Promise<void> => {
    const realPath = await realpath(location);
    const { size, mtimeMs } = await stat(realPath);
    found++;
    // A folder or a shell's pattern names both files of a pair.
    if (seen.has(realPath) && (isIndexed || follows(options, "readOnce"))) return;
    seen.add(realPath);
    const place = { path, realPath, inFolder, root: inFolder ? root : undefined };
    files.push({ ...place, size: isIndexed ? 0 : size, modifiedMs: mtimeMs, isIndexed });
  };

  const visit = async (path: string, ancestors: readonly string[], inFolder: boolean): Promise<void> => {
    if (inFolder && outputs.some((output) => resolve(output) === resolve(path))) return;
    try {
      const status = await stat(path);
      if (status.isFIFO() && !inFolder) return await add(path, false, false, await spoolPipe(path, options));
      if (status.isFile()) {
        const prefix = /^(.*)\.(bin|idx|idx\.json)$/s.exec(path)?.[1];
        const isPair = prefix !== undefined && existsSync(`${prefix}.bin`) && existsSync(`${prefix}.idx`);
        if (isPair) return await add(`${prefix}.bin`, inFolder, true);
        // The record of a pair that has been deleted.
        if (inFolder && path.endsWith(".idx.json")) return skip();
        return await add(path, inFolder, false);
      }
      if (!status.isDirectory()) throw new InputError(`${path} is a pipe or a device. Save its text to a file first.`);
      if (inFolder && isOurs(path)) return skip();
      const snapshot = follows(options, "folderSplits") && snapshotIn(path);
      if (snapshot) return await visit(snapshot, ancestors, inFolder);
      if (!inFolder) root = path;
      const realPath = await realpath(path);
      if (ancestors.includes(realPath)) {
        throw new InputError(`${path} links back to a folder that contains it. Remove the link.`);
      }
      for (const name of (await readdir(path)).sort(byPortablePath)) {
        if (CLUTTER.test(name)) ignored++;
        else await visit(join(path, name), [...ancestors, realPath], true);
      }
    } catch (error) {
      throw (error as NodeJS.ErrnoException).code === "ENOENT" ? missing(path) : unreadable(error, path);
    }
  };

  const visitMatches = async (pattern: string): Promise<void> => {
    const { base, matches } = await expand(pattern);
    const matched = new Set(matches);
    root = base;
    for (const match of matches) {
      const folders = foldersAbove(match);
      if (folders.some((folder) => matched.has(folder))) continue;
      const isClutter = match.split("/").some((name) => CLUTTER.test(name) && !pattern.includes(name));
      if (isClutter || folders.some((folder) => isOurs(join(base, folder)))) ignored++;
      else await visit(join(base, match), [], true);
    }
  };

  for (const path of paths) {
    const before = found;
    const existing = [path, `${path}.idx`, `${path}.bin`].find((each) => existsSync(each));
    if (path === "-" || path === "/dev/stdin") await add(STANDARD_INPUT, false, false, await spoolPipe("-", options));
    else if (existing === undefined && /[*?[{]/.test(path) && !path.includes("://")) await visitMatches(path);
    else await visit(existing ?? path, [], false);
    if (found > before) continue;
    throw new InputError(
      existsSync(path)
        ? `The folder ${path} is empty. Put files of text in it.`
        : `No file matches ${path}. Check the pattern; ** matches any depth of folders.`,
    );
  }
  return { paths, files, ignored };
}

/** What was made from a file that changed after it was hashed must not be cached under that hash. */
export async function checkUnchanged(files: readonly DataFile[]): Promise<void> {
  for (const { path, realPath, size, modifiedMs } of files) {
    const now = await stat(realPath).catch(() => undefined);
    if (now?.size !== size || now.mtimeMs !== modifiedMs) {
      throw new InputError(`${path} changed while it was being read. Run again when it is complete.`);
    }
  }
}

export function requirePaths(paths: readonly string[]): void {
  if (paths.length === 0) throw new InputError("No data was given. Name a file or a folder with `data`.");
}

/** The Hub's cache keeps a repository's files under their hashes, and gives them their names in a snapshot. */
function snapshotIn(folder: string): string | undefined {
  const main = join(folder, "refs", "main");
  if (!existsSync(main) || !existsSync(join(folder, "snapshots"))) return undefined;
  return join(folder, "snapshots", readFileSync(main, "utf8").trim());
}

/** The folder that a pattern starts in, and the files and folders below it that match, with "/" between names. */
async function expand(pattern: string): Promise<{ base: string; matches: string[] }> {
  const { glob, isDynamicPattern } = await import("tinyglobby");
  const names = pattern.replaceAll(sep, "/").split("/");
  const isLiteral = (name: string, at: number): boolean =>
    name === "" || !isDynamicPattern(name) || existsSync(names.slice(0, at + 1).join("/"));
  let literal = 0;
  while (literal < names.length - 1 && isLiteral(names[literal] as string, literal)) literal++;
  const base = literal === 0 ? "." : `${names.slice(0, literal).join("/")}/`;
  // Parentheses are far more often part of a name, as in "notes (1).txt", than a group.
  const rest = names.slice(literal).join("/").replace(/[()]/g, "\\$&");
  const matches = await glob(rest, { cwd: base, onlyFiles: false, expandDirectories: false });
  return { base, matches: matches.map((match) => match.replace(/\/$/, "")).sort(byPortablePath) };
}

function foldersAbove(relativePath: string): string[] {
  const folder = dirname(relativePath);
  return folder === "." ? [] : [folder, ...foldersAbove(folder)];
}

/** Depth first. No locale is involved, and it does not matter whether the file system stores accents composed. */
function byPortablePath(a: string, b: string): number {
  const keyOf = (path: string): Buffer => Buffer.from(path.normalize().replaceAll("/", "\0"));
  return Buffer.compare(keyOf(a), keyOf(b)) || (a < b ? -1 : 1);
}

function missing(path: string): InputError {
  if (/^\w+:\/\//.test(path)) return new InputError(`${path} is a URL. Download it, and name the file.`);
  return new InputError(`${path} does not exist. Check the path.`);
}
