import { cutTiles, type Tile } from "@offramp/core-parallel";
import type { Backend, MatrixSpec, WeightType } from "@offramp/kernels";
import { Parameter } from "./parameter.js";

/** Where a model's values come from: whole rows as fp32, of which the next chunk may overwrite the last. */
export interface WeightSource {
  rows(parameter: Parameter): AsyncIterable<{ readonly firstRow: number; readonly values: Float32Array }>;
}

/**
 * A last norm's gain can make a few inputs of the output matrix hundreds of times the rest, and their rounding error
 * with them: GPT-2 would lose several percent in perplexity. These scales move half of the gain into the matrix.
 */
function evenOut(gain: Float32Array): Float32Array {
  const least = 0.1 * (gain.reduce((sum, value) => sum + Math.abs(value), 0) / gain.length) || 1;
  return gain.map((value) => Math.max(Math.abs(value), least) ** -0.5);
}

/** Four bits are too few for a matrix with a row for each token. */
const vocabularyTypeOf = (type: WeightType): WeightType => (type === "int4" ? "int8" : type);

/** The integer types have a 16-bit scale for each 64 weights. */
const BYTES_FOR_A_WEIGHT: Readonly<Record<WeightType, number>> = {
  fp32: 4,
  bf16: 2,
  int8: 33 / 32,
  int6: 25 / 32,
  int5: 21 / 32,
  int4: 17 / 32,
};

type Sized = Pick<Parameter, "size" | "role">;

/** What a `Packer` would make of `parameters`, but for padding. `vocabularies`, among them or not, have a row for each token. */
export function packedBytes(
  ops: Backend,
  weightType: WeightType,
  parameters: Iterable<Sized>,
  vocabularies: readonly Sized[],
): number {
  // TensorFlow.js holds rounded weights in fp32.
  const type = ops.name === "native" || ops.name === "torch" ? weightType : "fp32";
  const typeOf = (one: Sized): WeightType => {
    if (vocabularies.includes(one)) return vocabularyTypeOf(type);
    return one.role === "matrix" ? type : "fp32";
  };
  return [...new Set([...parameters, ...vocabularies])].reduce(
    (sum, one) => sum + one.size * BYTES_FOR_A_WEIGHT[typeOf(one)],
    0,
  );
}

/** Loads parameters for decoding, each once. It rounds a matrix a few rows at a time, so that no fp32 copy exists. */
export class Packer {
  readonly #loaded: Set<Parameter> = new Set();

  constructor(
    private readonly ops: Backend,
    private readonly source: WeightSource,
    private readonly weightType: WeightType,
    private readonly tensorRank: number,
  ) {}

  /** As `WeightSource.rows`, of this rank's part. */
  async *#ownRows({ whole, split }: Parameter): ReturnType<WeightSource["rows"]> {
    if (!split) return yield* this.source.rows(whole);
    const width = whole.shape[1] ?? 1;
    for await (const { firstRow, values } of this.source.rows(whole)) {
      let above = 0;
      for (const { rows, columns } of split.tiles[this.tensorRank] as readonly Tile[]) {
        const first = Math.max(rows.first, firstRow);
        const count = Math.min(rows.first + rows.count, firstRow + values.length / width) - first;
        const inChunk = { rows: { first: first - firstRow, count }, columns };
        if (count > 0) yield { firstRow: above + first - rows.first, values: cutTiles(values, width, [inChunk]) };
        above += rows.count;
      }
    }
  }

  /** With any offset added, since decoding never saves it. */
  async #values(parameter: Parameter): Promise<Float32Array> {
    const { size, shape, offset } = parameter;
    const all = new Float32Array(size);
    for await (const { firstRow, values } of this.#ownRows(parameter)) all.set(values, firstRow * (shape[1] ?? 1));
    return offset ? all.map((value) => value + offset) : all;
  }

  /** Unless `format` says otherwise, a matrix takes the model's weight type, and a table stays in fp32. One that is `unpacked` is for a training pass. */
  async load(parameter: Parameter, format?: Pick<MatrixSpec, "type" | "inputScales"> | "unpacked"): Promise<void> {
    if (this.#loaded.has(parameter)) return;
    this.#loaded.add(parameter);
    const { role, gated, shape } = parameter;
    if (role === "vector" || format === "unpacked") return parameter.set(this.ops, await this.#values(parameter));
    const [outputs, inputs] = shape as [number, number];
    const type = role === "table" ? "fp32" : this.weightType;
    parameter.packed = this.ops.matrix({ type, ...format, outputs, inputs, gated });
    for await (const { firstRow, values } of this.#ownRows(parameter)) parameter.packed.setRows(firstRow, values);
  }

  /** For a matrix with a row for each token. An output matrix is read through a norm's `gain`. */
  async vocabularyFormat(gain?: Parameter): Promise<Pick<MatrixSpec, "type" | "inputScales">> {
    const inputScales = gain && evenOut(await this.#values(gain));
    return { type: vocabularyTypeOf(this.weightType), inputScales };
  }

  /** A new matrix of the rows `ids` of an output matrix, whole on every rank. */
  async someRows({ name, whole }: Parameter, ids: readonly number[], gain: Parameter | undefined): Promise<Parameter> {
    const inputs = whole.shape[1] as number;
    const chosen = new Float32Array(ids.length * inputs);
    for await (const { firstRow, values } of this.source.rows(whole)) {
      for (const [row, id] of ids.entries()) {
        const start = (id - firstRow) * inputs;
        if (start >= 0 && start < values.length) chosen.set(values.subarray(start, start + inputs), row * inputs);
      }
    }
    const reduced = new Parameter({ name, shape: [ids.length, inputs], role: "table", initial: { constant: 0 } });
    reduced.packed = this.ops.matrix({ ...(await this.vocabularyFormat(gain)), outputs: ids.length, inputs });
    reduced.packed.setRows(0, chosen);
    return reduced;
  }
}
