import type { MatrixSpec, PackedMatrix } from "../decoding.js";
import type { MatrixStorage, Place } from "../matrix-storage.js";
import { createArena } from "./arena.js";
import type { Arithmetic } from "./arithmetic.js";
import { addonName } from "./build.js";
import { userFlags } from "./compiler.js";
import { matrixOps } from "./matrix.js";
import type { TensorOps } from "./storage.js";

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
