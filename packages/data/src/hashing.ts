import { createHash } from "node:crypto";
import { stat } from "node:fs/promises";
import { InputError } from "@offramp/tokenizer";
import { readChunks } from "./chunks.js";
import { isNamedJsonLines } from "./formats.js";
import type { OnBytes } from "./progress.js";
import type { Source } from "./source.js";

export interface HashedSource extends Source {
  /** Of all that decides which documents are read, and of nothing else. */
  readonly hash: string;
}

export function hashJson(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex");
}

export async function hashFile(path: string, onBytes?: OnBytes): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of readChunks(path, onBytes)) hash.update(chunk);
  return hash.digest("hex");
}

export async function hashSource(source: Source, onBytes: OnBytes): Promise<HashedSource> {
  const files: [string, boolean][] = [];
  for (const { path } of source.files) files.push([await hashFile(path, onBytes), isNamedJsonLines(path)]);
  return { ...source, hash: hashJson([source.textField, files]) };
}

/** What was made from a file that changed after it was hashed must not be cached under that hash. */
export async function checkUnchanged({ files }: Source): Promise<void> {
  for (const { path, size, modifiedMs } of files) {
    const now = await stat(path).catch(() => undefined);
    if (now?.size !== size || now.mtimeMs !== modifiedMs) {
      throw new InputError(`${path} changed while it was being read. Run again when it is complete.`);
    }
  }
}
