import { createHash } from "node:crypto";
import { stat } from "node:fs/promises";
import { InputError } from "@offramp/base";
import { type FileName, readChunks } from "./chunks.js";
import type { DataFile } from "./files.js";
import type { OnBytes } from "./progress.js";

export function hashJson(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex");
}

export async function hashFile(file: FileName, onBytes?: OnBytes): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of readChunks(file, onBytes)) hash.update(chunk);
  return hash.digest("hex");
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
