import type { MatrixSpec, PackedMatrix } from "./decoding.js";

/** The memory of a packed matrix. */
export interface Place {
  readonly words: Float32Array;
  /** The length of what lies right after it, or 0. */
  following: number;
}

/** What it takes to keep packed matrices in files, and to use them from there. */
export interface MatrixStorage {
  /** Names the compiled code and the instruction set, which decide a packed matrix's bytes. */
  readonly layout: string;
  /** As the backend's `matrix`, with the memory that its `setRows` fills. */
  create(spec: MatrixSpec): { matrix: PackedMatrix; runs: Float32Array[] };
  /** A matrix whose rows are already set, over what `create` gave for the same spec and layout. */
  restore(spec: MatrixSpec, places: readonly Place[]): PackedMatrix;
  /** A whole file of under 4 GiB, in memory that processes share. It stays mapped until the buffer is collected. */
  map(path: string): ArrayBuffer;
  /** A whole number below 2^53, or -1 if the disk cannot give a mapped page. */
  checksum(words: Float32Array): number;
}
