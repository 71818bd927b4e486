import { join } from "node:path";
import type { MatrixStorage } from "@offramp/kernels";
import {
  type EntryIndex,
  encodeEntry,
  groupOf,
  type MappedMatrix,
  mapEntry,
  type NewMatrix,
  readIndex,
} from "./entry.js";
import { bytesIn, type CacheFolder } from "./folder.js";
import type { Source } from "./source.js";

/**
 * An entry is written while the next is packed, so a first start waits for the disk to take about one. But each that is
 * mapped sets off a garbage collection, so a large model has large ones.
 */
const ENTRY_BYTES = { least: 2 ** 26, shareOfSources: 1 / 8, most: 2 ** 29 } as const;
/** One write takes less than 2 GiB, so a larger matrix is packed at every start. */
const MOST_MATRIX_BYTES = 2 ** 31 - ENTRY_BYTES.most - ENTRY_BYTES.least;

interface Entry {
  readonly name: string;
  readonly index: EntryIndex;
}

/** The entries that were packed in one way from one set of files. A load takes what it finds there, and adds the rest. */
export class Group {
  /** An entry is mapped and checked only once one of its matrices is wanted. */
  readonly #unmapped: Set<Entry> = new Set();
  readonly #mapped: Map<string, MappedMatrix> = new Map();
  #unwritten: Map<string, NewMatrix> = new Map();
  #unwrittenBytes: number = 0;
  #writing: Promise<void> = Promise.resolve();

  constructor(
    private readonly folder: CacheFolder,
    private readonly storage: MatrixStorage,
    private readonly id: string,
    private readonly sources: readonly Source[],
    private readonly labels: Pick<EntryIndex, "source" | "weightType">,
  ) {}

  async readIndexes(): Promise<void> {
    // In one order for all, so that processes choose the same of two entries that hold a matrix.
    for (const name of (await this.folder.names()).filter((one) => groupOf(one) === this.id).sort()) {
      const index = await readIndex(this.folder, name);
      if (index) this.#unmapped.add({ name, index });
      else await this.folder.remove(name);
    }
  }

  async find(key: string): Promise<MappedMatrix | undefined> {
    for (const entry of this.#unmapped) {
      if (this.#mapped.has(key)) break;
      if (entry.index.matrices.some((matrix) => matrix.key === key)) await this.#map(entry);
    }
    return this.#mapped.get(key);
  }

  async #map(entry: Entry): Promise<void> {
    const { name, index } = entry;
    this.#unmapped.delete(entry);
    try {
      const matrices = mapEntry(this.storage, join(this.folder.path, name), index);
      for (const [key, matrix] of matrices ?? []) this.#mapped.set(key, matrix);
      await (matrices ? this.folder.markUsed(name) : this.folder.remove(name));
    } catch {
      // Another process has just evicted it, or this one may map no more.
    }
  }

  add(key: string, matrix: NewMatrix): void {
    const bytes = matrix.runs.reduce((sum, { byteLength }) => sum + byteLength, 0);
    if (bytes > MOST_MATRIX_BYTES) return;
    this.#unwritten.set(key, matrix);
    this.#unwrittenBytes += bytes;
    const { least, shareOfSources, most } = ENTRY_BYTES;
    if (this.#unwrittenBytes >= Math.min(most, Math.max(least, bytesIn(this.sources) * shareOfSources)))
      void this.write();
  }

  /** Starts on an entry of the matrices that are in none yet. Resolves once all entries are on the disk, or have failed. */
  write(): Promise<void> {
    if (this.#unwritten.size === 0) return this.#writing;
    const [name, parts] = encodeEntry(this.storage, this.id, this.labels, this.#unwritten);
    this.#unwritten = new Map();
    this.#unwrittenBytes = 0;
    this.#writing = this.#writing.then(async () => {
      for (const source of this.sources) if (!(await source.isUnchanged().catch(() => false))) return;
      await this.folder.add(name, parts);
    });
    return this.#writing;
  }
}
