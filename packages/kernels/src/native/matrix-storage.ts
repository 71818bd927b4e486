import type { MatrixSpec, PackedMatrix } from "../decoding.js";
import { createArena, type Place } from "./arena.js";
import type { Arithmetic } from "./arithmetic.js";
import { addonName } from "./build.js";
import { userFlags } from "./compiler.js";
import { matrixOps } from "./matrix.js";
import type { TensorOps } from "./storage.js";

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

export function matrixStorage(math: Arithmetic, tensors: TensorOps, instructionSet: string): MatrixStorage {
  const { addon, engine } = math;
  const arena = createArena(addon);
  return {
    layout: `${addonName(userFlags())} ${instructionSet}`,
    create(spec: MatrixSpec): { matrix: PackedMatrix; runs: Float32Array[] } {
      const runs: Float32Array[] = [];
      const placeFor = (length: number): Place => {
        const place = arena(length);
        runs.push(place.words);
        return place;
      };
      return { matrix: matrixOps(math, tensors, placeFor).matrix(spec), runs };
    },
    restore(spec: MatrixSpec, places: readonly Place[]): PackedMatrix {
      const unused = [...places];
      return matrixOps(math, tensors, () => unused.shift() as Place).matrix(spec);
    },
    map: (path) => addon.mapFile(path),
    checksum: (words) => addon.checksum(engine, words.length, words),
  };
}
