import { readdir } from "node:fs/promises";
import { join } from "node:path";

/** Every file under `folder`, as sorted relative paths with forward slashes on every platform. */
export async function listFiles(folder: string): Promise<string[]> {
  const files: string[] = [];
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const inner = entry.isDirectory() ? await listFiles(join(folder, entry.name)) : undefined;
    files.push(...(inner?.map((file) => `${entry.name}/${file}`) ?? [entry.name]));
  }
  return files.sort();
}
