import type { DecodingOps, Fusion, MatrixSpec, MatrixType, PackedMatrix } from "../decoding.js";
import { GRIDS, type GridName } from "../grids.js";
import type { Place } from "../matrix-storage.js";
import { matrixShape } from "../tensor.js";
import { ACTIVATIONS, type ProductArgs } from "./addon.js";
import { createArena } from "./arena.js";
import type { Arithmetic } from "./arithmetic.js";
import type { TensorOps } from "./storage.js";
import { optional, valuesOf } from "./tensor.js";

/** These two are in the order of MatrixType and Merging in native/decoding/matrix_table.h. */
const MATRIX_TYPES: readonly MatrixType[] = ["fp32", "bf16", "fp16", ...(Object.keys(GRIDS) as GridName[])];
const MERGING = { replace: 0, add: 1, multiply: 2 } as const;

/** Rows of one type, which the addon takes as a matrix of their own. */
interface Part {
  readonly type: MatrixType;
  readonly first: number;
  rows: number;
  readonly gated: boolean;
}

/** A gated matrix of several types has parts that are not gated, and that lie among its gates or wholly after them. */
function partsOf(types: MatrixSpec["type"], outputs: number, gated: boolean): Part[] {
  const bands = typeof types === "string" ? [{ rows: outputs, type: types }] : types;
  if (bands.some(({ rows }) => !(rows > 0)) || bands.reduce((sum, { rows }) => sum + rows, 0) !== outputs)
    throw new TypeError(`The bands of a matrix must share out its ${outputs} rows`);
  const parts: Part[] = [];
  for (const { rows, type } of bands) {
    const last = parts.at(-1);
    if (last?.type === type) last.rows += rows;
    else parts.push({ type, first: last ? last.first + last.rows : 0, rows, gated: false });
  }
  if (!gated) return parts;
  const middle = outputs / 2;
  return parts.flatMap((part) => {
    const end = part.first + part.rows;
    if (parts.length === 1) return { ...part, gated };
    if (part.first >= middle || end <= middle) return part;
    return [
      { ...part, rows: middle - part.first },
      { ...part, first: middle, rows: end - middle },
    ];
  });
}

export interface NativeMatrix extends PackedMatrix {
  /** Of its results. */
  readonly width: number;
  /** The addon's calls for a product, but for their rows. If it `adds`, the results are added to what the output holds. */
  products(fusion: Fusion, adds: boolean): ProductArgs[];
}

export function matrixOps(
  { addon, engine }: Arithmetic,
  { build, empty }: TensorOps,
  placeFor: (length: number) => Place = createArena(addon),
): Pick<DecodingOps, "weightTypes" | "matrix" | "bytesOf" | "roundRows"> {
  const wordsOf = ({ type, rows, gated }: Part, inputs: number): number =>
    addon.packedWords(engine, MATRIX_TYPES.indexOf(type), rows, inputs, gated);

  // A spread would cost more than the call does.
  const projectWith = (
    a: ProductArgs,
    rows: number,
    input: Float32Array,
    output: Float32Array,
    addend: Float32Array | undefined,
  ): void =>
    // biome-ignore format: the arguments in their order
    addon.project(
      engine, a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13], a[14], a[15], a[16],
      rows, input, output, addend,
    );

  const bytesOf: DecodingOps["bytesOf"] = (type, outputs, inputs, gated = false) =>
    partsOf(type, outputs, gated).reduce((sum, part) => sum + wordsOf(part, inputs), 0) *
    Float32Array.BYTES_PER_ELEMENT;

  const matrix = (spec: MatrixSpec): NativeMatrix => {
    const { outputs, inputs, gated = false } = spec;
    const width = gated ? outputs / 2 : outputs;
    const bytes = bytesOf(spec.type, outputs, inputs, gated);
    const place = placeFor(bytes / Float32Array.BYTES_PER_ELEMENT);
    let used = 0;
    const parts = partsOf(spec.type, outputs, gated).map((part) => {
      const words = place.words.subarray(used, used + wordsOf(part, inputs));
      used += words.length;
      const scales = part.type in GRIDS ? spec.inputScales : undefined;
      const args = [engine, MATRIX_TYPES.indexOf(part.type), part.rows, inputs, part.gated, words, scales] as const;
      return { ...part, words, args };
    });
    /** Then what is gated is multiplied into the gates' results, and only after that can a residual be added. */
    const gatesApart = gated && parts.length > 1;

    const partWith = (row: number): (typeof parts)[number] => {
      const part = parts.find(({ first, rows }) => row >= first && row < first + rows);
      if (!part) throw new TypeError(`A matrix of ${outputs} rows has no row ${row}`);
      return part;
    };

    const setRows: PackedMatrix["setRows"] = (firstRow, values) => {
      const isRounded = "grid" in values;
      const spans = isRounded ? Math.ceil(inputs / GRIDS[values.grid].span) : 0;
      const count = isRounded ? values.scales.length / spans : values.length / inputs;
      const { type } = partWith(firstRow);
      if (isRounded && values.grid !== type) throw new TypeError(`Rows of ${type} cannot take rows of ${values.grid}`);
      // A band that holds both gates and what they gate may be two parts.
      const touched = parts.filter(({ first, rows }) => first < firstRow + count && firstRow < first + rows);
      if (!Number.isInteger(count) || firstRow + count > outputs || touched.some((part) => part.type !== type))
        throw new TypeError(`A matrix has no band with ${count} rows from row ${firstRow}`);
      for (const { first, rows, args } of touched) {
        const [from, to] = [Math.max(first - firstRow, 0), Math.min(first + rows - firstRow, count)];
        const cut = <Numbers extends Float32Array | Uint8Array | Int8Array>(all: Numbers): Numbers =>
          (to - from === count ? all : all.subarray((from * all.length) / count, (to * all.length) / count)) as Numbers;
        const where = [...args, firstRow + from - first, to - from] as const;
        if (isRounded) {
          const { codes, scales, offsets, factors, offsetFactors } = values;
          const rest = [offsets && cut(offsets), factors && cut(factors), offsetFactors && cut(offsetFactors)] as const;
          addon.packRounded(...where, cut(codes), cut(scales), ...rest);
        } else addon.packRows(...where, cut(values));
      }
    };

    const lookUp: PackedMatrix["lookUp"] = (ids) =>
      build([ids.length, inputs], (output) => {
        if (parts.length === 1) return addon.lookUp(...partWith(0).args, ids.length, ids, output);
        for (const [row, id] of ids.entries()) {
          const { args, first } = partWith(id);
          addon.lookUp(...args, 1, Int32Array.of(id - first), output.subarray(row * inputs, (row + 1) * inputs));
        }
      });

    const products: NativeMatrix["products"] = ({ norm, bias, activation }, adds) => {
      const kind = activation ? ACTIVATIONS.indexOf(activation) : ACTIVATIONS.length;
      const all: ProductArgs[] = [];
      for (let at = 0; at < parts.length; at++) {
        const { args, first } = parts[at] as (typeof parts)[number];
        const multiplies = first >= width;
        // biome-ignore format: a line for each group of arguments
        all.push([
          args[1], args[2], inputs, args[4], args[5], args[6],
          optional(norm?.gain.value), optional(norm?.bias?.value), norm?.kind === "layer", norm?.epsilon ?? 0,
          outputs, first, width, optional(bias?.value), multiplies ? ACTIVATIONS.length : kind,
          multiplies ? MERGING.multiply : adds ? MERGING.add : MERGING.replace, parts[at + 1]?.words.length ?? place.following,
        ]);
      }
      return all;
    };

    const project: PackedMatrix["project"] = (input, fusion) => {
      const { residual } = fusion;
      const rows = matrixShape(input)[0];
      const result = empty([rows, width]);
      try {
        const output = valuesOf(result);
        if (residual && residual.size !== output.length)
          throw new TypeError(`residual must hold ${output.length} numbers`);
        const adds = residual !== undefined && !gatesApart;
        if (adds) output.set(valuesOf(residual));
        for (const args of products(fusion, adds))
          projectWith(args, rows, valuesOf(input), output, optional(fusion.addend));
        if (residual && !adds) addon.combine(engine, output.length, output, output, 1, valuesOf(residual), 1);
      } catch (error) {
        result.dispose();
        throw error;
      }
      return result;
    };

    // The garbage collector frees a part of the arena once none of its matrices is in use.
    return { bytes, width, setRows, lookUp, products, project, dispose: () => {} };
  };

  const roundRows: DecodingOps["roundRows"] = (values, inputs, grid) => {
    const [rows, { span }] = [values.length / inputs, GRIDS[grid]];
    const scales = new Float32Array(Math.floor(rows) * Math.ceil(inputs / span));
    const codes = new Uint8Array(scales.length * span);
    addon.roundRows(engine, MATRIX_TYPES.indexOf(grid), rows, inputs, values, codes, scales);
    return { grid, codes, scales };
  };

  return { weightTypes: ["int8", "int6", "int5", "int4", "bf16", "fp32"], matrix, bytesOf, roundRows };
}
