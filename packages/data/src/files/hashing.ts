import { createHash } from "node:crypto";
import type { OnBytes } from "../common/options.js";
import { type FileName, readChunks } from "./chunks.js";

export function hashJson(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex");
}

/** As many bits of SHA-256 as a number holds, which is 53. */
export function shortHash(data: string | Int32Array): number {
  return Number(createHash("sha256").update(data).digest().readBigUInt64BE() >> 11n);
}

export async function hashFile(file: FileName, onBytes?: OnBytes): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of readChunks(file, onBytes)) hash.update(chunk);
  return hash.digest("hex");
}
