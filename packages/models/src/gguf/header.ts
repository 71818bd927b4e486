// Reads what a GGUF file says before its weights: its metadata, and where each tensor lies.
import { formatBytes, formatCount, InputError } from "@offramp/base";
import { TENSOR_TYPES, type TensorType } from "./types.js";

export const MAGIC = "GGUF";

/** The largest vocabularies take about 16 MB. */
const MOST_HEADER_BYTES = 100e6;
/** Of keys, and of tensors. */
const MOST_ENTRIES = 65_536;
const MOST_LIST_ITEMS = 4_000_000;
const MOST_NAME_BYTES = 1024;
const MOST_DIMENSIONS = 4;
const [STRING, LIST] = [8, 9];

/** A list is decoded when it is first read, since most uses of a header need no vocabulary. */
export type Metadata = Readonly<Record<string, unknown>>;

export interface TensorEntry {
  readonly typeId: number;
  /** Undefined if we cannot read it. */
  readonly type: TensorType | undefined;
  /** [rows, row length], which the file lists the other way round. */
  readonly shape: readonly number[];
  /** In bytes, from the start of the file. */
  readonly start: number;
}

export interface Header {
  readonly metadata: Metadata;
  readonly tensors: ReadonlyMap<string, TensorEntry>;
}

type Scalar = readonly [bytes: number, read: (buffer: Buffer, at: number) => number | boolean];

/** By the number of the value's type. */
const SCALARS: Readonly<Record<number, Scalar>> = {
  0: [1, (buffer, at) => buffer.readUInt8(at)],
  1: [1, (buffer, at) => buffer.readInt8(at)],
  2: [2, (buffer, at) => buffer.readUInt16LE(at)],
  3: [2, (buffer, at) => buffer.readInt16LE(at)],
  4: [4, (buffer, at) => buffer.readUInt32LE(at)],
  5: [4, (buffer, at) => buffer.readInt32LE(at)],
  6: [4, (buffer, at) => buffer.readFloatLE(at)],
  7: [1, (buffer, at) => buffer[at] !== 0],
  10: [8, lengthAt],
  11: [8, (buffer, at) => Number(buffer.readBigInt64LE(at))],
  12: [8, (buffer, at) => buffer.readDoubleLE(at)],
};

function lengthAt(buffer: Buffer, at: number): number {
  return buffer.readUInt32LE(at) + buffer.readUInt32LE(at + 4) * 2 ** 32;
}

export function damaged(path: string, problem: string): InputError {
  return new InputError(`${path} is not a valid GGUF file: ${problem}. Download or copy it again.`);
}

/** For a message, since a damaged file's names can hold anything. */
export const quoted = (name: string): string =>
  /^[\w.-]{1,100}$/.test(name) ? name : JSON.stringify(name.slice(0, 100));

/** Moves through a file of which only as much is held as has been asked for. */
class Cursor {
  at: number = 0;
  buffer: Buffer = Buffer.alloc(0);
  #filled: number = 0;

  constructor(
    readonly path: string,
    private readonly size: number,
    private readonly chunks: AsyncIterator<Uint8Array>,
  ) {}

  refuse(problem: string): never {
    throw damaged(this.path, problem);
  }

  /** Passes so many bytes, and gives the place of the first. `buffer` may be another afterwards. */
  async take(bytes: number): Promise<number> {
    const end = this.at + bytes;
    if (end > this.size) this.refuse("it ends in the middle of its header");
    if (end > MOST_HEADER_BYTES) this.refuse(`its header is over the limit of ${formatBytes(MOST_HEADER_BYTES)}`);
    while (this.#filled < end) {
      const { value: chunk, done } = await this.chunks.next();
      if (done) this.refuse("it ends in the middle of its header");
      if (this.#filled + chunk.length > this.buffer.length)
        this.buffer = Buffer.concat([this.buffer], 2 * this.#filled + chunk.length);
      this.buffer.set(chunk, this.#filled);
      this.#filled += chunk.length;
    }
    this.at = end;
    return end - bytes;
  }

  async scalar(type: number): Promise<number | boolean> {
    const [bytes, read] = this.scalarOf(type);
    const at = await this.take(bytes);
    return read(this.buffer, at);
  }

  scalarOf(type: number): Scalar {
    return SCALARS[type] ?? this.refuse(`it has a value of the unknown type ${type}`);
  }

  async word(): Promise<number> {
    return Number(await this.scalar(4));
  }

  async length(what?: string, most: number = Number.POSITIVE_INFINITY): Promise<number> {
    const length = Number(await this.scalar(10));
    if (length > most) this.refuse(`it claims ${formatCount(length)} ${what}, and the limit is ${formatCount(most)}`);
    return length;
  }

  async string(most?: number): Promise<string> {
    const at = await this.take(await this.length("bytes in a name", most));
    return this.buffer.toString("utf8", at, this.at);
  }

  /** A vocabulary has hundreds of thousands, so it waits only where the bytes run out. */
  async passStrings(count: number): Promise<void> {
    for (let left = this.#passHeldStrings(count); left > 0; left = this.#passHeldStrings(left - 1))
      await this.take(await this.length());
  }

  /** Gives how many are left. */
  #passHeldStrings(count: number): number {
    const held = Math.min(this.#filled, MOST_HEADER_BYTES);
    const view = new DataView(this.buffer.buffer, this.buffer.byteOffset, held);
    let [at, left] = [this.at, count];
    for (; left > 0 && at + 8 <= held && view.getUint32(at + 4, true) === 0; left--) {
      const end = at + 8 + view.getUint32(at, true);
      if (end > held) break;
      at = end;
    }
    this.at = at;
    return left;
  }
}

/** Passes a list, and gives what decodes it. */
async function passList(cursor: Cursor): Promise<() => unknown[]> {
  const [type, length] = [await cursor.word(), await cursor.length("items in a list", MOST_LIST_ITEMS)];
  const first = cursor.at;
  if (type !== STRING) {
    const [bytes, read] = cursor.scalarOf(type);
    await cursor.take(length * bytes);
    return () => Array.from({ length }, (_, index) => read(cursor.buffer, first + index * bytes));
  }
  await cursor.passStrings(length);
  return () => {
    const [{ buffer }, strings] = [cursor, new Array<string>(length)];
    for (let index = 0, at = first; index < length; index++) {
      const start = at + 8;
      at = start + lengthAt(buffer, at);
      strings[index] = buffer.toString("utf8", start, at);
    }
    return strings;
  };
}

async function readMetadata(cursor: Cursor, count: number): Promise<Metadata> {
  const metadata: Record<string, unknown> = Object.create(null);
  for (let left = count; left > 0; left--) {
    const [key, type] = [await cursor.string(MOST_NAME_BYTES), await cursor.word()];
    if (key in metadata) cursor.refuse(`it has the key ${quoted(key)} twice`);
    if (type === LIST) {
      const decode = await passList(cursor);
      let list: unknown[] | undefined;
      Object.defineProperty(metadata, key, { enumerable: true, get: () => (list ??= decode()) });
    } else metadata[key] = await (type === STRING ? cursor.string() : cursor.scalar(type));
  }
  return metadata;
}

/** Their starts count from the end of the header. */
async function readTensors(cursor: Cursor, count: number): Promise<Map<string, TensorEntry>> {
  const tensors = new Map<string, TensorEntry>();
  for (let left = count; left > 0; left--) {
    const [name, dimensions] = [await cursor.string(MOST_NAME_BYTES), await cursor.word()];
    if (tensors.has(name)) cursor.refuse(`it has the tensor ${quoted(name)} twice`);
    if (dimensions > MOST_DIMENSIONS) cursor.refuse(`the tensor ${quoted(name)} has ${dimensions} dimensions`);
    const shape: number[] = [];
    while (shape.length < dimensions) shape.unshift(await cursor.length());
    const typeId = await cursor.word();
    const type = TENSOR_TYPES.find(({ id }) => id === typeId);
    if (shape.includes(0) || (shape.at(-1) ?? 1) % (type?.span ?? 1) !== 0)
      cursor.refuse(`the tensor ${quoted(name)} has the shape [${shape}], which is not made of whole blocks`);
    tensors.set(name, { typeId, type, shape, start: await cursor.length() });
  }
  return tensors;
}

export function storedBytesOf({ type, shape }: TensorEntry): number {
  return type ? (shape.reduce((product, length) => product * length, 1) / type.span) * type.bytes : 0;
}

/** `chunks` is the content of a file of `size` bytes. Every tensor is known to lie inside it, apart from the others. */
export async function readHeader(path: string, size: number, chunks: AsyncIterator<Uint8Array>): Promise<Header> {
  const cursor: Cursor = new Cursor(path, size, chunks);
  await cursor.take(Math.min(size, MAGIC.length));
  if (cursor.buffer.toString("latin1", 0, cursor.at) !== MAGIC) cursor.refuse(`it does not start with "${MAGIC}"`);
  const version = await cursor.word();
  if (version !== 2 && version !== 3) {
    const form = version > 0 && version % 2 ** 24 === 0 ? "is a big-endian GGUF file" : `has GGUF version ${version}`;
    throw new InputError(`${path} ${form}. Use a little-endian one of version 2 or 3.`);
  }
  const [tensorCount, keyCount] = [
    await cursor.length("tensors", MOST_ENTRIES),
    await cursor.length("keys", MOST_ENTRIES),
  ];
  const metadata = await readMetadata(cursor, keyCount);
  const listed = await readTensors(cursor, tensorCount);

  const { "general.alignment": alignment = 32 } = metadata;
  if (typeof alignment !== "number" || alignment < 1 || !Number.isInteger(Math.log2(alignment)))
    cursor.refuse("its general.alignment is not a power of two");
  const first = Math.ceil(cursor.at / alignment) * alignment;
  const tensors = new Map<string, TensorEntry>();
  let end = first;
  for (const [name, entry] of [...listed].sort(([, one], [, other]) => one.start - other.start)) {
    const start = first + entry.start;
    if (start < end || start % alignment !== 0) cursor.refuse(`the tensor ${quoted(name)} is out of place`);
    end = start + storedBytesOf(entry);
    if (end > size) cursor.refuse(`it ends before the tensor ${quoted(name)} does`);
    tensors.set(name, { ...entry, start });
  }
  return { metadata, tensors };
}
