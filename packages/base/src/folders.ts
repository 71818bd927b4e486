import { mkdir, readdir, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { explainingFileErrors, hasCode } from "./file-errors.js";

/**
 * Makes a folder and any that are missing above it, and gives those that it made, from the top down. Node's recursive
 * mkdir never returns where a folder that exists answers ENOENT, as /proc does.
 */
export function makeFolder(path: string): Promise<string[]> {
  return explainingFileErrors("make the folder", path, () => makeMissing(resolve(path)));
}

async function makeMissing(path: string): Promise<string[]> {
  if (await isFolder(path)) return [];
  const made = dirname(path) === path ? [] : await makeMissing(dirname(path));
  try {
    await mkdir(path);
    return [...made, path];
  } catch (error) {
    if (hasCode(error, "EEXIST") && (await isFolder(path))) return made;
    throw error;
  }
}

export async function isFolder(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isDirectory() ?? false;
}

/** Every file under `folder`, as sorted relative paths with forward slashes on every platform. */
export async function listFiles(folder: string): Promise<string[]> {
  const files: string[] = [];
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const inner = entry.isDirectory() ? await listFiles(join(folder, entry.name)) : undefined;
    files.push(...(inner?.map((file) => `${entry.name}/${file}`) ?? [entry.name]));
  }
  return files.sort();
}
