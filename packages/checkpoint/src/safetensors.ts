import { type FileHandle, open } from "node:fs/promises";
import { replaceFile } from "./atomic.js";
import { InputError } from "./errors.js";
import { explainingFileErrors } from "./file-errors.js";
import { type Widen, widenBf16, widenF16 } from "./half-floats.js";
import {
  decodeHeader,
  decodeHeaderLength,
  elementCount,
  encodeHeader,
  type Header,
  invalidFile,
  LENGTH_BYTES,
  type TensorEntry,
} from "./safetensors-header.js";

/** Tensors move in pieces, because one read or write is limited to 2 GiB and 16-bit types need a staging buffer. */
const CHUNK_ELEMENTS: number = 1 << 20;
const WIDENERS: ReadonlyMap<string, Widen> = new Map([
  ["F16", widenF16],
  ["BF16", widenBf16],
]);

export interface TensorSource {
  readonly name: string;
  readonly shape: readonly number[];
  /** Row-major values. Called once, and only after the tensor before this one has been written. */
  read(): Float32Array;
}

export interface SafetensorsFile {
  /** In the order of their bytes, which is the fastest order to read them in. */
  readonly names: string[];
  readonly metadata: Record<string, string>;
  /** `undefined` if the file has no such tensor. */
  shape(name: string): number[] | undefined;
  /** Row-major values of an F32, F16 or BF16 tensor, in a new array. Reads may overlap in time. */
  read(name: string): Promise<Float32Array>;
  close(): Promise<void>;
}

/** Writes F32 tensors atomically, holding one in memory at a time. */
export async function writeSafetensors(
  path: string,
  tensors: readonly TensorSource[],
  metadata?: Record<string, string>,
): Promise<void> {
  const header = encodeHeader(tensors, metadata);
  await replaceFile(path, async (file) => {
    // On a handle, writeFile carries on from the current position, and unlike write it never stops short.
    await file.writeFile(header);
    for (const tensor of tensors) {
      const values = tensor.read();
      if (values.length !== elementCount(tensor.shape)) {
        throw new Error(`Tensor "${tensor.name}" has shape [${tensor.shape.join(", ")}] but ${values.length} values.`);
      }
      for (let first = 0; first < values.length; first += CHUNK_ELEMENTS) {
        await file.writeFile(bytesOf(values.subarray(first, first + CHUNK_ELEMENTS)));
      }
    }
  });
}

/** Reads and checks the header only, so the file may be of any size. The caller closes it. */
export function openSafetensors(path: string): Promise<SafetensorsFile> {
  return explainingFileErrors("read", path, async () => {
    const file = await open(path, "r");
    try {
      return new SafetensorsReader(path, file, await readHeader(path, file));
    } catch (error) {
      await file.close();
      throw error;
    }
  });
}

class SafetensorsReader implements SafetensorsFile {
  readonly names: string[];
  readonly metadata: Record<string, string>;
  readonly #path: string;
  readonly #file: FileHandle;
  readonly #tensors: ReadonlyMap<string, TensorEntry>;

  constructor(path: string, file: FileHandle, header: Header) {
    this.names = [...header.tensors.keys()];
    this.metadata = header.metadata;
    this.#path = path;
    this.#file = file;
    this.#tensors = header.tensors;
  }

  shape(name: string): number[] | undefined {
    return this.#tensors.get(name)?.shape.slice();
  }

  async read(name: string): Promise<Float32Array> {
    const entry = this.#tensors.get(name);
    if (!entry) throw new InputError(`${this.#path} has no tensor "${name}". Check that it belongs to this model.`);
    const widen = WIDENERS.get(entry.dtype);
    if (!widen && entry.dtype !== "F32") {
      throw new InputError(
        `Tensor "${name}" in ${this.#path} has type ${entry.dtype}, and only F32, F16 and BF16 can be read. ` +
          "Use a copy of the weights that is not quantized.",
      );
    }

    const values = new Float32Array(elementCount(entry.shape));
    const staging = new Uint16Array(widen ? Math.min(values.length, CHUNK_ELEMENTS) : 0);
    for (let first = 0; first < values.length; first += CHUNK_ELEMENTS) {
      const chunk = values.subarray(first, first + CHUNK_ELEMENTS);
      const words = staging.subarray(0, chunk.length);
      const stored = widen ? words : chunk;
      await fill(this.#path, this.#file, bytesOf(stored), entry.start + first * stored.BYTES_PER_ELEMENT);
      widen?.(words, chunk);
    }
    return values;
  }

  close(): Promise<void> {
    return this.#file.close();
  }
}

async function readHeader(path: string, file: FileHandle): Promise<Header> {
  const prefix = Buffer.alloc(LENGTH_BYTES);
  await fill(path, file, prefix, 0);
  const json = Buffer.alloc(decodeHeaderLength(path, prefix));
  await fill(path, file, json, LENGTH_BYTES);
  return decodeHeader(path, json, (await file.stat()).size);
}

async function fill(path: string, file: FileHandle, bytes: Uint8Array, position: number): Promise<void> {
  for (let filled = 0; filled < bytes.length; ) {
    const { bytesRead } = await file.read(bytes, filled, bytes.length - filled, position + filled);
    if (bytesRead === 0) throw invalidFile(path, "it is truncated");
    filled += bytesRead;
  }
}

function bytesOf(view: ArrayBufferView): Uint8Array {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}
