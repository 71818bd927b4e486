// The start of a GGUF file, version 3: its keys and values, and then where each tensor lies. All is little-endian.
import type { GgufValue } from "@offramp/tokenizer";

/** A bare number is a uint32. llama.cpp refuses a key whose type is not the one that it expects. */
export type Value = GgufValue | readonly boolean[] | { readonly float32: number } | { readonly int32: number };
export type Values = Readonly<Record<string, Value | undefined>>;

/** A real number's value, unless it is missing. */
export const float = (value: number | null | undefined): Values[string] =>
  value == null ? undefined : { float32: value };

export interface TensorInfo {
  readonly name: string;
  /** Rows first, as elsewhere in Offramp. */
  readonly shape: readonly number[];
  readonly type: { readonly id: number };
  readonly byteLength: number;
}

const VERSION = 3;
const ALIGNMENT = 32;
const TYPE = { uint32: 4, int32: 5, float32: 6, boolean: 7, string: 8, array: 9 } as const;

/** The zeros that follow the header, and each tensor. */
export const paddingAfter = (byteLength: number): Uint8Array => new Uint8Array(-byteLength & (ALIGNMENT - 1));

const bytesOf = ({ buffer, byteOffset, byteLength }: ArrayBufferView): Buffer =>
  Buffer.from(buffer, byteOffset, byteLength);
const uint32 = (value: number): Buffer => bytesOf(Uint32Array.of(value));
const uint64 = (value: number): Buffer => bytesOf(BigUint64Array.of(BigInt(value)));

function strings(texts: readonly string[]): Buffer {
  const bytes = Buffer.alloc(texts.reduce((sum, text) => sum + 8 + Buffer.byteLength(text), 0));
  let at = 0;
  for (const text of texts) {
    const length = bytes.write(text, at + 8);
    bytes.writeUInt32LE(length, at);
    at += 8 + length;
  }
  return bytes;
}

function encodeValue(value: Value): Buffer[] {
  if (typeof value === "string") return [uint32(TYPE.string), strings([value])];
  if (typeof value === "boolean") return [uint32(TYPE.boolean), Buffer.of(Number(value))];
  if (typeof value === "number") return [uint32(TYPE.uint32), uint32(value)];
  if ("float32" in value) return [uint32(TYPE.float32), bytesOf(Float32Array.of(value.float32))];
  if ("int32" in value) return [uint32(TYPE.int32), bytesOf(Int32Array.of(value.int32))];
  const list = (type: number, items: Buffer): Buffer[] => [
    uint32(TYPE.array),
    uint32(type),
    uint64(value.length),
    items,
  ];
  if (ArrayBuffer.isView(value)) return list(value instanceof Int32Array ? TYPE.int32 : TYPE.float32, bytesOf(value));
  if (typeof value[0] === "boolean") return list(TYPE.boolean, Buffer.from(value.map(Number)));
  return list(TYPE.string, strings(value as string[]));
}

/** With its padding. The tensors follow in the same order. Keys whose value is undefined are left out. */
export function encodeHeader(values: Values, tensors: readonly TensorInfo[]): Buffer {
  const entries = Object.entries(values).filter((entry): entry is [string, Value] => entry[1] !== undefined);
  const parts = [Buffer.from("GGUF"), uint32(VERSION), uint64(tensors.length), uint64(entries.length)];
  for (const [key, value] of entries) parts.push(strings([key]), ...encodeValue(value));
  let offset = 0;
  for (const { name, shape, type, byteLength } of tensors) {
    parts.push(
      strings([name]),
      uint32(shape.length),
      ...shape.toReversed().map(uint64),
      uint32(type.id),
      uint64(offset),
    );
    offset += byteLength + paddingAfter(byteLength).length;
  }
  const header = Buffer.concat(parts);
  return Buffer.concat([header, paddingAfter(header.length)]);
}
