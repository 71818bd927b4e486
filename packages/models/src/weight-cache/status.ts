import { InputError } from "@offramp/base";
import { groupOf, readIndex } from "./entry.js";
import { bytesIn, CacheFolder } from "./folder.js";

export interface CachedWeights {
  /** The file that they were packed from. */
  readonly source: string;
  readonly weightType: string;
  readonly bytes: number;
  /** In ISO 8601. */
  readonly lastUsed: string;
}

export interface WeightCacheStatus {
  readonly folder: string;
  /** Why no weights are cached, if so. */
  readonly problem?: string | undefined;
  readonly bytes: number;
  readonly limitBytes: number;
  /** The most recently used first. */
  readonly models: readonly CachedWeights[];
}

/** What the cache of packed weights holds. `cacheDir` is the one that models are loaded with. */
export async function weightCacheStatus(cacheDir?: string): Promise<WeightCacheStatus> {
  const folder = new CacheFolder(cacheDir);
  const [problem, files] = [await folder.problem(), await folder.files()];
  const models = new Map<string, CachedWeights>();
  for (const { name, bytes, usedAt } of files.toReversed()) {
    const group = groupOf(name);
    const index = group && (await readIndex(folder, name));
    if (!index) continue;
    const { source, weightType } = index;
    const known = models.get(group) ?? { source, weightType, bytes: 0, lastUsed: new Date(usedAt).toISOString() };
    models.set(group, { ...known, bytes: known.bytes + bytes });
  }
  const bytes = bytesIn(files);
  const limitBytes = problem ? 0 : await folder.limit(bytes);
  return { folder: folder.path, problem, bytes, limitBytes, models: [...models.values()] };
}

/** Deletes all cached weights, and gives their size. Processes that are using them carry on. */
export async function clearWeightCache(cacheDir?: string): Promise<number> {
  const folder = new CacheFolder(cacheDir);
  const files = await folder.files();
  const removed = await Promise.all(files.map(({ name }) => folder.remove(name)));
  if (removed.every(Boolean)) return bytesIn(files);
  throw new InputError(
    `Some files in ${folder.path} cannot be deleted. Check its permissions, and on Windows end the programs that use them.`,
  );
}
