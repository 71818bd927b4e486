import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream, rmSync } from "node:fs";
import { chmod } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { defaultCacheDir, InputError, makeFolder } from "@offramp/base";
import { type ReadOptions, trackPhase } from "../common/options.js";
import { removeDrafts, unwritableCache } from "./cache.js";

/** What messages call `-`. */
export const STANDARD_INPUT = "standard input";

const HOUR_MILLISECONDS = 60 * 60 * 1000;

/** A pipe gives its bytes once in the life of a process, so every reader of it shares one copy. */
const copies: Map<string, Promise<string>> = new Map();

/** Copies a stream into a new file in the cache, which the caller removes. */
export async function spool(chunks: AsyncIterable<Buffer>, cacheDir: string = defaultCacheDir()): Promise<string> {
  const folder = join(cacheDir, "spool");
  const path = join(folder, `${randomUUID()}.tmp`);
  try {
    await makeFolder(folder);
    await removeDrafts(folder);
    await pipeline(chunks, createWriteStream(path, { mode: 0o600 })).catch((error) => {
      rmSync(path, { force: true });
      throw error;
    });
    return path;
  } catch (error) {
    throw unwritableCache(error, cacheDir);
  }
}

/** A file with all that a named pipe or, for `-`, standard input gives. It lasts until the process exits. */
export function spoolPipe(path: string, options: ReadOptions): Promise<string> {
  async function* chunks(): AsyncGenerator<Buffer> {
    if (path === "-" && process.stdin.isTTY) {
      throw new InputError("`-` reads standard input, but that is a terminal. Pipe the data in, or name a file.");
    }
    const onBytes = trackPhase("reading", [], options);
    for await (const chunk of path === "-" ? process.stdin : createReadStream(path)) {
      onBytes(chunk.length);
      yield chunk;
    }
  }
  const copy =
    copies.get(path) ??
    spool(chunks(), options.cacheDir).then((file) => {
      process.once("exit", () => rmSync(file, { force: true }));
      // Moves its time of change, so that it never looks abandoned, but not that of its content, which readers watch.
      setInterval(() => chmod(file, 0o600).catch(() => undefined), HOUR_MILLISECONDS).unref();
      return file;
    });
  copies.set(path, copy);
  return copy;
}
