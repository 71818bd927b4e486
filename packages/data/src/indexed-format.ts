// Megatron's indexed dataset, all little-endian. PREFIX.bin is the tokens end to end. PREFIX.idx is a header, then
// each sequence's length in tokens (i32), each one's offset in bytes (i64), and each document's first sequence (i64)
// followed by the number of sequences.
import { InputError } from "@offramp/base";

export interface TokenType {
  readonly code: number;
  readonly array: Uint16ArrayConstructor | Int32ArrayConstructor;
  readonly highestId: number;
}

/** Megatron's builder takes any of NumPy's types. Its own scripts, like ours, write only a `TokenType`. */
export interface ReadableType {
  readonly code: number;
  readonly array: TokenType["array"] | Uint8ArrayConstructor | Int16ArrayConstructor | BigInt64ArrayConstructor;
}

export interface IndexHeader {
  readonly type: ReadableType;
  readonly sequences: number;
  readonly documents: number;
}

const UINT16: TokenType = { code: 8, array: Uint16Array, highestId: 2 ** 16 - 1 };
const INT32: TokenType = { code: 4, array: Int32Array, highestId: 2 ** 31 - 1 };
const READABLE: readonly ReadableType[] = [
  UINT16,
  INT32,
  { code: 1, array: Uint8Array },
  { code: 3, array: Int16Array },
  { code: 5, array: BigInt64Array },
];
/** The magic bytes, and version 1 as a u64. */
const PREAMBLE = "MMIDIDX\0\0\x01\0\0\0\0\0\0\0";
export const HEADER_BYTES = 34;

/** Megatron's own rule. */
export function tokenTypeFor(vocabSize: number): TokenType {
  return vocabSize < 65_500 ? UINT16 : INT32;
}

export function encodeHeader({ type, sequences, documents }: IndexHeader): Buffer {
  const header = Buffer.alloc(HEADER_BYTES);
  header.write(PREAMBLE, "latin1");
  header.writeUInt8(type.code, 17);
  header.writeBigUInt64LE(BigInt(sequences), 18);
  header.writeBigUInt64LE(BigInt(documents + 1), 26);
  return header;
}

export function decodeHeader(header: Buffer, path: string): IndexHeader {
  const type = READABLE.find(({ code }) => code === header[17]);
  if (header.toString("latin1", 0, PREAMBLE.length) !== PREAMBLE || !type) {
    throw new InputError(`${path} is not a Megatron index of token ids. Prepare the data again.`);
  }
  return { type, sequences: Number(header.readBigUInt64LE(18)), documents: Number(header.readBigUInt64LE(26)) - 1 };
}
