// Megatron's indexed dataset, all little-endian. PREFIX.bin is the tokens end to end. PREFIX.idx is a header, then
// each sequence's length in tokens (i32), each one's offset in bytes (i64), and each document's first sequence (i64)
// followed by the number of sequences.

import { InputError } from "@offramp/base";

/** Megatron's builder takes any of NumPy's types. Its own scripts, like ours, write only the first two here. */
const TOKEN_TYPES = [
  { code: 8, array: Uint16Array },
  { code: 4, array: Int32Array },
  { code: 1, array: Uint8Array },
  { code: 3, array: Int16Array },
  { code: 5, array: BigInt64Array },
] as const;

export type TokenType = (typeof TOKEN_TYPES)[number];

export interface IndexHeader {
  readonly type: TokenType;
  readonly sequences: number;
  readonly documents: number;
}

/** The magic bytes, and version 1 as a u64. */
const PREAMBLE = "MMIDIDX\0\0\x01\0\0\0\0\0\0\0";
export const HEADER_BYTES = 34;

/** Megatron's own rule. */
export function tokenTypeFor(vocabSize: number): (typeof TOKEN_TYPES)[0 | 1] {
  return TOKEN_TYPES[vocabSize < 65_500 ? 0 : 1];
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
  const type = TOKEN_TYPES.find(({ code }) => code === header[17]);
  if (header.toString("latin1", 0, PREAMBLE.length) !== PREAMBLE || !type) {
    throw new InputError(`${path} is not a Megatron index of token ids. Prepare the data again.`);
  }
  return { type, sequences: Number(header.readBigUInt64LE(18)), documents: Number(header.readBigUInt64LE(26)) - 1 };
}
