import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { makeFolder } from "@offramp/base";
import { explainFileError } from "./errors.js";
import { hashFile, hashJson } from "./hashing.js";
import { removeAbandonedDrafts, removeDraftsOf } from "./litter.js";

/** Raise it whenever the same input would give another entry: a change to a reader, the trainer or the encoder. */
const FORMAT_VERSION = 2;
const MANIFEST = "manifest.json";

export interface CacheEntry<Summary> {
  readonly folder: string;
  /** What the entry's builder returned. */
  readonly summary: Summary;
  /** SHA-256 of each file, by name. */
  readonly hashes: Readonly<Record<string, string>>;
}

/** `offramp` in the user's cache folder. */
export function defaultCacheDir(): string {
  const { XDG_CACHE_HOME, LOCALAPPDATA } = process.env;
  if (XDG_CACHE_HOME && isAbsolute(XDG_CACHE_HOME)) return join(XDG_CACHE_HOME, "offramp");
  if (process.platform === "win32") return join(LOCALAPPDATA || join(homedir(), "AppData", "Local"), "offramp");
  return join(homedir(), process.platform === "darwin" ? "Library/Caches" : ".cache", "offramp");
}

/**
 * The entry for `key`, which `build` fills in if it is missing or damaged. An entry appears in one rename, so
 * processes can share a cache without locks: at worst two of them build the same thing.
 */
export async function cached<Summary>(
  cacheDir: string,
  kind: "datasets" | "tokenizers",
  key: unknown,
  build: (folder: string) => Promise<Summary>,
): Promise<CacheEntry<Summary>> {
  const [parent, name] = [join(cacheDir, kind), `v${FORMAT_VERSION}-${hashJson(key).slice(0, 32)}`];
  const folder = join(parent, name);
  await removeAbandonedDrafts(parent);
  try {
    const entry = (await readEntry<Summary>(folder)) ?? (await buildEntry(folder, build));
    // Whoever is still writing one of these falls back on the entry.
    await removeDraftsOf(parent, name);
    return entry;
  } catch (error) {
    throw unwritableCache(error, cacheDir);
  }
}

async function buildEntry<Summary>(
  folder: string,
  build: (folder: string) => Promise<Summary>,
): Promise<CacheEntry<Summary>> {
  const draft = `${folder}.${randomUUID()}.tmp`;
  try {
    await makeFolder(draft);
    const content = { summary: await build(draft), hashes: await hashFolder(draft) };
    await writeFile(join(draft, MANIFEST), JSON.stringify({ ...content, check: hashJson(content) }));
    if (existsSync(folder) && !(await readEntry(folder))) await rm(folder, { recursive: true, force: true });
    await rename(draft, folder);
    return { folder, ...content };
  } catch (error) {
    // Another process has been quicker, and may have deleted this draft.
    const theirs = await readEntry<Summary>(folder);
    if (theirs) return theirs;
    throw error;
  } finally {
    if (existsSync(draft)) await rm(draft, { recursive: true, force: true });
  }
}

export function unwritableCache(error: unknown, cacheDir: string): unknown {
  return explainFileError(error, `The cache ${cacheDir} cannot be written`, "Choose another with `cacheDir`.");
}

/** Undefined if the entry is damaged in any way. */
async function readEntry<Summary>(folder: string): Promise<CacheEntry<Summary> | undefined> {
  try {
    const { summary, check } = JSON.parse(await readFile(join(folder, MANIFEST), "utf8"));
    const content = { summary, hashes: await hashFolder(folder) };
    return hashJson(content) === check ? { folder, ...content } : undefined;
  } catch {
    return undefined;
  }
}

async function hashFolder(folder: string): Promise<Record<string, string>> {
  const hashes: Record<string, string> = {};
  for (const name of (await readdir(folder)).sort()) {
    const path = join(folder, name);
    if (name !== MANIFEST) hashes[name] = await hashFile({ path, realPath: path });
  }
  return hashes;
}
