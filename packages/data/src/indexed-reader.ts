import { closeSync, openSync, readSync, statSync } from "node:fs";
import { InputError } from "@offramp/tokenizer";
import { decodeHeader, HEADER_BYTES, type TokenType } from "./indexed-format.js";
import { checkRange, type TokenStream } from "./token-stream.js";

/** Fills `target` from the file's byte `position` on. */
export function readExactly(file: number, path: string, target: NodeJS.ArrayBufferView, position: number): void {
  for (let done = 0; done < target.byteLength; ) {
    const bytes = readSync(file, target, done, Math.min(target.byteLength - done, 2 ** 30), position + done);
    if (bytes === 0) throw new InputError(`${path} has been cut short. Prepare the data again.`);
    done += bytes;
  }
}

/** Opens PREFIX.bin, having checked it against PREFIX.idx. Neither is loaded. */
export function openIndexed(prefix: string): TokenStream {
  const path = `${prefix}.bin`;
  const { type, bytes } = readIndex(`${prefix}.idx`);
  const { size } = statSync(path);
  if (size !== bytes) {
    throw new InputError(`${path} has ${size} bytes, but its index describes ${bytes}. Prepare the data again.`);
  }
  const width = type.array.BYTES_PER_ELEMENT;
  const length = size / width;
  let file: number | undefined = openSync(path, "r");
  return {
    length,
    read(start: number, count: number): Int32Array {
      if (file === undefined) throw new Error(`${path} has been closed.`);
      checkRange(start, count, length);
      const tokens = new type.array(count);
      readExactly(file, path, tokens, start * width);
      return tokens instanceof Int32Array ? tokens : new Int32Array(tokens);
    },
    close(): void {
      if (file !== undefined) closeSync(file);
      file = undefined;
    },
  };
}

/** The token type, and where the last sequence ends. */
function readIndex(path: string): { type: TokenType; bytes: number } {
  const file = openSync(path, "r");
  const read = (position: number, length: number): Buffer => {
    const buffer = Buffer.alloc(length);
    readExactly(file, path, buffer, position);
    return buffer;
  };
  try {
    const { type, sequences } = decodeHeader(read(0, HEADER_BYTES), path);
    if (sequences === 0) return { type, bytes: 0 };
    const lastLength = read(HEADER_BYTES + 4 * sequences - 4, 4).readInt32LE();
    const lastOffset = Number(read(HEADER_BYTES + 12 * sequences - 8, 8).readBigInt64LE());
    return { type, bytes: lastOffset + lastLength * type.array.BYTES_PER_ELEMENT };
  } finally {
    closeSync(file);
  }
}
