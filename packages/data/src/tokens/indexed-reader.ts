import { createHash } from "node:crypto";
import { closeSync, fstatSync, openSync, readSync, statSync } from "node:fs";
import { formatCount, InputError } from "@offramp/base";
import { unreadable } from "../common/messages.js";
import { decodeHeader, HEADER_BYTES, type IndexHeader, type TokenType } from "./indexed-format.js";
import { checkRange, type TokenStream } from "./stream.js";

export const NUMBERS_A_BLOCK = 65_536;
const PROBES = 64;
const TOKENS_A_PROBE = 1024;

/** Fills `target` from the file's byte `position` on. */
function readExactly(file: number, path: string, target: NodeJS.ArrayBufferView, position: number): void {
  for (let done = 0; done < target.byteLength; ) {
    const bytes = readSync(file, target, done, Math.min(target.byteLength - done, 2 ** 30), position + done);
    if (bytes === 0) throw cutShort(path);
    done += bytes;
  }
}

/** `count` numbers from the file's byte `position` on, in flat memory. */
export function* numbersIn(
  file: number,
  path: string,
  array: TokenType["array"],
  position: number,
  count: number,
): Generator<number> {
  for (let first = 0; first < count; first += NUMBERS_A_BLOCK) {
    const block = new array(Math.min(NUMBERS_A_BLOCK, count - first));
    readExactly(file, path, block, position + first * array.BYTES_PER_ELEMENT);
    for (const number of block) yield Number(number);
  }
}

function cutShort(path: string): InputError {
  return new InputError(`${path} has been cut short. Copy or prepare the data again.`);
}

function openForReading(path: string): number {
  try {
    return openSync(path, "r");
  } catch (error) {
    throw unreadable(error, path);
  }
}

/** Opens PREFIX.bin, having checked it against PREFIX.idx. Neither is loaded, so ids are checked as they are read. */
export function openIndexed(prefix: string, vocabSize: number): TokenStream & { readonly documents: number } {
  const path = `${prefix}.bin`;
  const { type, documents, bytes } = readIndex(`${prefix}.idx`);
  const { size } = statSync(path);
  if (size !== bytes) {
    throw new InputError(
      `${path} has ${size} bytes, but its index describes ${bytes}. Copy or prepare the data again.`,
    );
  }
  const width = type.array.BYTES_PER_ELEMENT;
  const length = size / width;
  let file: number | undefined = openForReading(path);
  return {
    length,
    documents,
    read(start: number, count: number): Int32Array {
      if (file === undefined) throw new Error(`${path} has been closed.`);
      checkRange(start, count, length);
      const stored = new type.array(count);
      readExactly(file, path, stored, start * width);
      const tokens = new Int32Array(count);
      for (let at = 0; at < count; at++) {
        const id = Number(stored[at]);
        if (id < 0 || id >= vocabSize) {
          throw new InputError(
            `${path} holds the id ${id} at token ${formatCount(start + at)}, but the tokenizer has only ` +
              `${formatCount(vocabSize)} tokens. Use the tokenizer that the data was prepared with, or prepare it again with this one.`,
          );
        }
        tokens[at] = id;
      }
      return tokens;
    },
    close(): void {
      if (file !== undefined) closeSync(file);
      file = undefined;
    },
  };
}

/** A hash of `label`, the length and probes spread over the tokens, whose ids are checked. It is quick at any size. */
export function probeHash(prefix: string, label: string = "", vocabSize: number = Number.POSITIVE_INFINITY): string {
  const stream = openIndexed(prefix, vocabSize);
  try {
    const hash = createHash("sha256").update(`${label} ${stream.length}`);
    const count = Math.min(TOKENS_A_PROBE, stream.length);
    for (let probe = 0; probe < PROBES; probe++) {
      hash.update(stream.read(Math.floor(((stream.length - count) * probe) / (PROBES - 1)), count));
    }
    return hash.digest("hex");
  } finally {
    stream.close();
  }
}

function inconsistent(path: string): InputError {
  return new InputError(`${path} is damaged: its counts and lengths do not add up. Copy or prepare the data again.`);
}

/** The header, and where the last sequence ends. */
function readIndex(path: string): IndexHeader & { bytes: number } {
  const file = openForReading(path);
  try {
    const start = Buffer.alloc(HEADER_BYTES);
    readExactly(file, path, start, 0);
    const header = decodeHeader(start, path);
    const { type, sequences, documents } = header;
    if (fstatSync(file).size < HEADER_BYTES + 12 * sequences + 8 * (documents + 1)) throw cutShort(path);
    if (documents < 0) throw inconsistent(path);
    if (sequences === 0) return { ...header, bytes: 0 };
    const [lastLength = 0] = numbersIn(file, path, Int32Array, HEADER_BYTES + 4 * sequences - 4, 1);
    const [lastOffset = 0] = numbersIn(file, path, BigInt64Array, HEADER_BYTES + 12 * sequences - 8, 1);
    const width = type.array.BYTES_PER_ELEMENT;
    if (lastLength < 0 || lastOffset < 0 || lastOffset % width !== 0) throw inconsistent(path);
    return { ...header, bytes: lastOffset + lastLength * width };
  } finally {
    closeSync(file);
  }
}

/** In tokens, each with all its sequences. They add up to the whole of PREFIX.bin. */
export function* documentLengths(prefix: string): Generator<number> {
  const path = `${prefix}.idx`;
  const { type, sequences, documents, bytes } = readIndex(path);
  const file = openForReading(path);
  try {
    // Each document's first sequence, from the second document on.
    const starts = numbersIn(file, path, BigInt64Array, HEADER_BYTES + 12 * sequences + 8, documents);
    let nextStart: number | undefined = starts.next().value;
    let sequence = 0;
    let length = 0;
    let left = bytes / type.array.BYTES_PER_ELEMENT;
    for (const sequenceLength of numbersIn(file, path, Int32Array, HEADER_BYTES, sequences)) {
      if (sequenceLength < 0 || sequenceLength > left) throw inconsistent(path);
      left -= sequenceLength;
      length += sequenceLength;
      for (sequence++; nextStart !== undefined && nextStart <= sequence; nextStart = starts.next().value) {
        yield length;
        length = 0;
      }
    }
    if (left > 0) throw inconsistent(path);
    if (length > 0) yield length;
  } finally {
    closeSync(file);
  }
}
