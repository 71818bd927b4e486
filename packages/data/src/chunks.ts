import { createReadStream } from "node:fs";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { InputError } from "@offramp/tokenizer";
import { unreadable } from "./errors.js";
import type { OnBytes } from "./progress.js";

const CHUNK_BYTES = 65_536;

/** Looks at the first `length` or more units of a stream, or all of a shorter one. `whole` still starts with them. */
export async function peek<T extends { readonly length: number }>(
  source: AsyncGenerator<T>,
  length: number,
  join: (parts: T[]) => T,
): Promise<{ head: T; whole: AsyncGenerator<T> }> {
  const parts: T[] = [];
  for (let taken = 0; taken < length; ) {
    const part = await source.next();
    if (part.done) break;
    parts.push(part.value);
    taken += part.value.length;
  }
  const head = join(parts);
  async function* replay(): AsyncGenerator<T> {
    try {
      yield head;
      yield* source;
    } finally {
      await source.return(undefined);
    }
  }
  return { head, whole: replay() };
}

/** A file's bytes as they lie on disk. */
export async function* readChunks(path: string, onBytes?: OnBytes): AsyncGenerator<Buffer> {
  try {
    for await (const chunk of createReadStream(path, { highWaterMark: CHUNK_BYTES })) {
      onBytes?.(chunk.length);
      yield chunk;
    }
  } catch (error) {
    throw unreadable(error, path);
  }
}

/** A file's bytes, unpacked if they are gzip, whatever its name. */
export async function* readUnpacked(path: string, onBytes?: OnBytes): AsyncGenerator<Buffer> {
  const { head, whole } = await peek<Buffer>(readChunks(path, onBytes), 2, Buffer.concat);
  if (head[0] !== 0x1f || head[1] !== 0x8b) return yield* whole;
  try {
    // A failure destroys the last stream, so it reaches us through that and not through the callback.
    yield* pipeline(whole, createGunzip({ chunkSize: CHUNK_BYTES }), () => {});
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    if (!code?.startsWith("Z_")) throw cause;
    throw new InputError(`${path} is a damaged or cut-off gzip file (${message}). Copy or download it again.`, {
      cause,
    });
  }
}
