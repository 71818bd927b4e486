import type { DecodingOps, MatrixSpec } from "../decoding.js";
import { restoreRows } from "../grids.js";
import { matrixShape } from "../tensor.js";
import { ACTIVATIONS } from "./addon.js";
import { createArena, type Place } from "./arena.js";
import type { Arithmetic } from "./arithmetic.js";
import type { TensorOps } from "./storage.js";
import { valuesOf } from "./tensor.js";

/** As WeightType in native/decoding/matrix_table.h. Types with no panels of their own take wider ones. */
function storageOf(type: MatrixSpec["type"]): number {
  const types = new Set(typeof type === "string" ? [type] : type.map((band) => band.type));
  if ([...types].every((one) => one.startsWith("int"))) return types.size === 1 && types.has("int4") ? 3 : 2;
  return types.size === 1 && types.has("bf16") ? 1 : 0;
}

export function matrixOps(
  { addon, engine }: Arithmetic,
  { build, empty }: TensorOps,
  placeFor: (length: number) => Place = createArena(addon),
): Pick<DecodingOps, "weightTypes" | "matrix" | "bytesOf"> {
  const matrix: DecodingOps["matrix"] = (spec) => {
    const { outputs, inputs, gated = false } = spec;
    const type = storageOf(spec.type);
    const scales = spec.inputScales && type >= 2 ? spec.inputScales : undefined;
    const place = placeFor(addon.packedWords(engine, type, outputs, inputs, gated));
    const { words } = place;
    return {
      bytes: words.byteLength,
      setRows: (firstRow, rows) => {
        const values = "grid" in rows ? restoreRows(rows, inputs, spec.inputScales) : rows;
        addon.packRows(engine, type, outputs, inputs, gated, words, scales, firstRow, values.length / inputs, values);
      },
      lookUp: (ids) =>
        build([ids.length, inputs], (output) =>
          addon.lookUp(engine, type, outputs, inputs, gated, words, scales, ids.length, ids, output),
        ),
      project: (input, { norm, bias, activation, residual }) => {
        const rows = matrixShape(input)[0];
        const kind = activation ? ACTIVATIONS.indexOf(activation) : ACTIVATIONS.length;
        const result = empty([rows, gated ? outputs / 2 : outputs]);
        try {
          const output = valuesOf(result);
          if (residual) {
            if (residual.size !== output.length) throw new TypeError(`residual must hold ${output.length} numbers`);
            output.set(valuesOf(residual));
          }
          // biome-ignore format: a line for each group of arguments
          addon.project(
            engine, type, outputs, inputs, gated, words, scales,
            norm && valuesOf(norm.gain.value), norm?.bias && valuesOf(norm.bias.value), norm?.kind === "layer", norm?.epsilon ?? 0,
            bias && valuesOf(bias.value), kind, residual !== undefined, rows, valuesOf(input), output, place.following,
          );
        } catch (error) {
          result.dispose();
          throw error;
        }
        return result;
      },
      // The garbage collector frees a part of the arena once none of its matrices is in use.
      dispose: () => {},
    };
  };

  return {
    weightTypes: ["int8", "int6", "int5", "int4", "bf16", "fp32"],
    matrix,
    bytesOf: (type, outputs, inputs, gated = false) =>
      addon.packedWords(engine, storageOf(type), outputs, inputs, gated) * Float32Array.BYTES_PER_ELEMENT,
  };
}
