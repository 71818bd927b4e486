import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { readdir, rename, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { makeFolder, readJsonFile } from "@offramp/base";
import { explainFileError } from "../common/messages.js";
import { hashFile, hashJson } from "./hashing.js";

/** Raise it whenever the same input would give another entry: a change to a reader, the trainer or the encoder. */
const FORMAT_VERSION = 2;
const MANIFEST = "manifest.json";
const DRAFT_NAME = /^(?:(.*)\.)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\.tmp$/s;
const DAY_MILLISECONDS = 24 * 60 * 60 * 1000;

interface CacheEntry<Summary> {
  readonly folder: string;
  /** What the entry's builder returned. */
  readonly summary: Summary;
  /** SHA-256 of each file, by name. */
  readonly hashes: Readonly<Record<string, string>>;
}

/**
 * The entry for `key`, which `build` fills in if it is missing or damaged. An entry appears in one rename, so
 * processes can share a cache without locks: at worst two of them build the same thing. `writeFolderAtomically` takes
 * only one writer at a time.
 */
export async function cached<Summary>(
  cacheDir: string,
  kind: "datasets" | "examples" | "tokenizers",
  key: unknown,
  build: (folder: string) => Promise<Summary>,
): Promise<CacheEntry<Summary>> {
  const [parent, name] = [join(cacheDir, kind), `v${FORMAT_VERSION}-${hashJson(key).slice(0, 32)}`];
  const folder = join(parent, name);
  await removeDrafts(parent);
  try {
    const entry = (await readEntry<Summary>(folder)) ?? (await buildEntry(folder, build));
    // Whoever is still writing one of these falls back on the entry.
    await removeDrafts(parent, name);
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
    const { summary, check } = Object(await readJsonFile(join(folder, MANIFEST)));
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

/**
 * Deletes the drafts that killed commands left in `folder`: those of the entry `finished` or, without one, any in
 * which nothing has changed for a day. Newer ones may be another process's. A failure to delete stops nothing.
 */
export async function removeDrafts(folder: string, finished?: string): Promise<void> {
  const isAbandoned = async (path: string): Promise<boolean> => {
    const inner = (await readdir(path).catch(() => [])).map((name) => join(path, name));
    const changes = await Promise.all([path, ...inner].map((each) => stat(each)));
    return changes.every(({ ctimeMs }) => Date.now() - ctimeMs > DAY_MILLISECONDS);
  };
  for (const name of await readdir(folder).catch(() => [])) {
    const [draft, path] = [DRAFT_NAME.exec(name), join(folder, name)];
    const goes = draft && (finished === undefined ? await isAbandoned(path).catch(() => false) : draft[1] === finished);
    if (goes) await rm(path, { recursive: true, force: true }).catch(() => {});
  }
}
