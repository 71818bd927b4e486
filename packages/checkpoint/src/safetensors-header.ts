// A safetensors file is an 8-byte little-endian length, a JSON header of that length, and then the tensors' bytes.
import { InputError, isCount, isRecord } from "@offramp/base";

export const LENGTH_BYTES: number = 8;
const METADATA_KEY: string = "__metadata__";
/** The format's own limit. It also keeps a file of another kind from being read whole as a header. */
const MAX_HEADER_BYTES: number = 100_000_000;

/** The types that can be read and written, and the bytes in one number of each. */
export const FLOAT_BYTES = { F32: 4, F16: 2, BF16: 2 } as const;
export type FloatType = keyof typeof FLOAT_BYTES;

export interface TensorEntry {
  readonly dtype: string;
  readonly shape: readonly number[];
  /** Byte positions in the file; `end` is one past the last byte. */
  readonly start: number;
  readonly end: number;
}

export interface Header {
  /** In the order of their bytes. */
  readonly tensors: ReadonlyMap<string, TensorEntry>;
  readonly metadata: Record<string, string>;
}

export function elementCount(shape: readonly number[]): number {
  return shape.reduce((count, size) => count * size, 1);
}

/** All that comes before the data, for tensors stored in the given order. */
export function encodeHeader(
  tensors: readonly { readonly name: string; readonly shape: readonly number[]; readonly dtype?: FloatType | "U8" }[],
  metadata: Record<string, string> | undefined,
): Buffer {
  const entries = new Map<string, unknown>(metadata && [[METADATA_KEY, metadata]]);
  let offset = 0;
  for (const { name, shape, dtype = "F32" } of tensors) {
    if (name === METADATA_KEY || entries.has(name)) throw new Error(`The tensor name "${name}" is already taken.`);
    if (shape.some((size) => !isCount(size))) throw new Error(`Tensor "${name}" has the invalid shape [${shape}].`);
    const end = offset + elementCount(shape) * (dtype === "U8" ? 1 : FLOAT_BYTES[dtype]);
    entries.set(name, { dtype, shape, data_offsets: [offset, end] });
    offset = end;
  }
  const json = JSON.stringify(Object.fromEntries(entries));
  // Spaces pad the header so that the data is aligned for readers that map the file into memory.
  const length = Math.ceil(Buffer.byteLength(json) / 8) * 8;
  const bytes = Buffer.alloc(LENGTH_BYTES + length, " ");
  bytes.writeBigUInt64LE(BigInt(length));
  bytes.write(json, LENGTH_BYTES);
  return bytes;
}

/** The length of the JSON header, from the first `LENGTH_BYTES` of the file. */
export function decodeHeaderLength(path: string, prefix: Buffer): number {
  if (prefix.toString("latin1") === "version ") {
    throw new InputError(`${path} is a Git LFS pointer, not the weights. Run "git lfs pull" in its repository.`);
  }
  const length = Number(prefix.readBigUInt64LE());
  if (length > MAX_HEADER_BYTES) throw invalidFile(path, "it does not start with the length of a header");
  return length;
}

/** Parses the JSON header, and checks it against itself and against the size of the file. */
export function decodeHeader(path: string, json: Buffer, fileSize: number): Header {
  const { [METADATA_KEY]: storedMetadata, ...described } = parseObject(path, json);
  const metadata = storedMetadata ?? {};
  if (!isRecord(metadata) || !Object.values(metadata).every((value) => typeof value === "string")) {
    throw invalidFile(path, "its metadata is not a map of strings");
  }

  const dataStart = LENGTH_BYTES + json.length;
  const tensors = Object.entries(described)
    .map(([name, entry]) => [name, decodeEntry(path, name, entry, dataStart)] as const)
    .sort(([, a], [, b]) => a.start - b.start || a.end - b.end);
  let position = dataStart;
  for (const [name, { start, end }] of tensors) {
    if (start < position) throw invalidFile(path, `tensor "${name}" overlaps another`);
    position = end;
  }
  if (position !== fileSize) {
    const problem = position > fileSize ? "truncated" : "too long";
    throw invalidFile(path, `it is ${problem}, at ${fileSize} bytes where its header describes ${position}`);
  }
  return { tensors: new Map(tensors), metadata: metadata as Record<string, string> };
}

export function invalidFile(path: string, reason: string): InputError {
  return new InputError(`${path} is not a valid safetensors file: ${reason}. Download or write it again.`);
}

function parseObject(path: string, json: Buffer): Record<string, unknown> {
  let value: unknown;
  try {
    value = JSON.parse(json.toString("utf8"));
  } catch {
    throw invalidFile(path, "its header is not JSON");
  }
  if (!isRecord(value)) throw invalidFile(path, "its header is not a JSON object");
  return value;
}

function decodeEntry(path: string, name: string, entry: unknown, dataStart: number): TensorEntry {
  const { dtype, shape, data_offsets: offsets } = isRecord(entry) ? entry : ({} as Record<string, unknown>);
  const [start, end] = Array.isArray(offsets) && offsets.length === 2 ? offsets : [];
  if (typeof dtype !== "string" || !Array.isArray(shape) || !shape.every(isCount)) {
    throw invalidFile(path, `tensor "${name}" has no valid type and shape`);
  }
  if (!isCount(start) || !isCount(end) || end < start) throw invalidFile(path, `tensor "${name}" has invalid offsets`);

  // Most types spell out their bits (I64, BF16, F8_E4M3). The size of the others, which are never read, is trusted.
  const bits = /^(?:B?F|I|U)(8|16|32|64)(?:_|$)/.exec(dtype)?.[1];
  if (bits !== undefined && (elementCount(shape) * Number(bits)) / 8 !== end - start) {
    throw invalidFile(path, `tensor "${name}" is ${dtype} [${shape.join(", ")}] but has ${end - start} bytes`);
  }
  return { dtype, shape, start: dataStart + start, end: dataStart + end };
}
