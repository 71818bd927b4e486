import { Communicator, cutTiles, type Span, type Tile } from "@offramp/core-parallel";
import type {
  OldDecodingOps as DecodingOps,
  OldFusion as Fusion,
  OldPackedMatrix as PackedMatrix,
  WeightType,
} from "@offramp/kernels";
import type { NormLayer, Parameter } from "../parameter.js";
import { summedOver, vocabularyOver } from "./split-matrix.js";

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

/** Reads parameters into the forms that decoding takes, each once however many layers share it. */
export class Packer {
  readonly #source: WeightSource;
  readonly #matrices: Map<Parameter, PackedMatrix> = new Map();
  readonly #reduced: Map<Parameter, PackedMatrix> = new Map();

  constructor(
    readonly ops: DecodingOps,
    source: WeightSource,
    /** Those among which the model's parameters are split. */
    private readonly ranks: Communicator = Communicator.alone(),
  ) {
    this.#source = source;
  }

  /** As `WeightSource.rows`, of this rank's part. */
  async *#ownRows({ whole, split }: Parameter): ReturnType<WeightSource["rows"]> {
    if (!split) return yield* this.#source.rows(whole);
    const width = whole.shape[1] ?? 1;
    for await (const { firstRow, values } of this.#source.rows(whole)) {
      let above = 0;
      for (const { rows, columns } of split.tiles[this.ranks.rank] as readonly Tile[]) {
        const first = Math.max(rows.first, firstRow);
        const count = Math.min(rows.first + rows.count, firstRow + values.length / width) - first;
        const inChunk = { rows: { first: first - firstRow, count }, columns };
        if (count > 0) yield { firstRow: above + first - rows.first, values: cutTiles(values, width, [inChunk]) };
        above += rows.count;
      }
    }
  }

  /** An expansion's outputs stay apart, for the sublayer's contraction to read. */
  #joined({ split, role, shape, whole }: Parameter, part: PackedMatrix): PackedMatrix {
    if (!split) return part;
    if (role !== "table") return shape[1] === whole.shape[1] ? part : summedOver(this.ranks, part);
    const spans = split.tiles.map(([tile]) => tile?.rows as Span);
    return vocabularyOver(this.ops, this.ranks, part, spans, shape[1] as number);
  }

  async vector(parameter: Parameter): Promise<Float32Array> {
    const vector = this.ops.allocate(parameter.size);
    for await (const { firstRow, values } of this.#ownRows(parameter)) vector.set(values, firstRow);
    return vector;
  }

  async norm({ kind, epsilon, gain, bias }: NormLayer): Promise<NonNullable<Fusion["norm"]>> {
    return { kind, epsilon, gain: await this.vector(gain), bias: bias && (await this.vector(bias)) };
  }

  async matrix(
    parameter: Parameter,
    spec: { type?: WeightType; gated?: boolean; inputScales?: Float32Array | undefined } = {},
  ): Promise<PackedMatrix> {
    const known = this.#matrices.get(parameter);
    if (known) return known;
    const [outputs, inputs] = parameter.shape as [number, number];
    const part = this.ops.matrix({ type: this.ops.weightType, ...spec, outputs, inputs });
    for await (const { firstRow, values } of this.#ownRows(parameter)) part.setRows(firstRow, values);
    const matrix = this.#joined(parameter, part);
    this.#matrices.set(parameter, matrix);
    return matrix;
  }

  /** Four bits are too few for a matrix with a row for each token. An output matrix is read through `gain`. */
  #vocabularySpec(gain: Float32Array | undefined): { type: WeightType; inputScales: Float32Array | undefined } {
    return { type: this.ops.weightType === "int4" ? "int8" : this.ops.weightType, inputScales: gain && evenOut(gain) };
  }

  vocabulary(parameter: Parameter, gain?: Float32Array): Promise<PackedMatrix> {
    return this.matrix(parameter, this.#vocabularySpec(gain));
  }

  /** Rows `ids` of such a matrix, whole on every rank. Every call for a parameter must give the same ids. */
  async someRows(parameter: Parameter, ids: readonly number[], gain?: Float32Array): Promise<PackedMatrix> {
    const known = this.#reduced.get(parameter);
    if (known) return known;
    const inputs = parameter.shape[1] as number;
    const chosen = new Float32Array(ids.length * inputs);
    for await (const { firstRow, values } of this.#source.rows(parameter.whole)) {
      for (const [row, id] of ids.entries()) {
        const start = (id - firstRow) * inputs;
        if (start >= 0 && start < values.length) chosen.set(values.subarray(start, start + inputs), row * inputs);
      }
    }
    const matrix = this.ops.matrix({ ...this.#vocabularySpec(gain), outputs: ids.length, inputs });
    matrix.setRows(0, chosen);
    this.#reduced.set(parameter, matrix);
    return matrix;
  }
}
