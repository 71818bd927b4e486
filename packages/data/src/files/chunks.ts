import { createReadStream } from "node:fs";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { InputError } from "@offramp/base";
import { unreadable } from "../common/messages.js";
import type { OnBytes } from "../common/options.js";
import { isZstd, unpackZstd } from "./zstd.js";

export interface FileName {
  /** As the user knows it: for messages, and for its extension. */
  readonly path: string;
  /** Where its bytes are, with links resolved, so that two names for one file compare equal. */
  readonly realPath: string;
}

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
export async function* readChunks({ path, realPath }: FileName, onBytes?: OnBytes): AsyncGenerator<Buffer> {
  try {
    for await (const chunk of createReadStream(realPath, { highWaterMark: CHUNK_BYTES })) {
      onBytes?.(chunk.length);
      yield chunk;
    }
  } catch (error) {
    throw unreadable(error, path);
  }
}

/** A file's bytes, unpacked if they are gzip or zstd, whatever its name. */
export async function* readUnpacked(file: FileName, onBytes?: OnBytes): AsyncGenerator<Buffer> {
  const { path } = file;
  const { head, whole } = await peek<Buffer>(readChunks(file, onBytes), 4, Buffer.concat);
  if (isZstd(head)) return yield* unpackZstd(path, whole);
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
