import { open, stat } from "node:fs/promises";
import { isGgufName } from "./file-names.js";
import { MAGIC } from "./header.js";

/** By its name or, as for the files that Ollama keeps, by its first bytes. */
export async function isGgufFile(path: string): Promise<boolean> {
  if (!(await stat(path).catch(() => undefined))?.isFile()) return false;
  if (isGgufName(path)) return true;
  const file = await open(path).catch(() => undefined);
  const start = await file?.read(Buffer.alloc(MAGIC.length)).finally(() => file.close());
  return start?.buffer.toString("latin1") === MAGIC;
}
