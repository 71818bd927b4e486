import type { DecodingOps, Fusion, PackedMatrix, WeightType } from "@offramp/kernels";
import type { NormLayer, Parameter } from "../parameter.js";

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

  constructor(
    readonly ops: DecodingOps,
    source: WeightSource,
  ) {
    this.#source = source;
  }

  async vector(parameter: Parameter): Promise<Float32Array> {
    const vector = this.ops.allocate(parameter.size);
    for await (const { values } of this.#source.rows(parameter)) vector.set(values);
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
    const matrix = this.ops.matrix({ type: this.ops.weightType, ...spec, outputs, inputs });
    for await (const { firstRow, values } of this.#source.rows(parameter)) matrix.setRows(firstRow, values);
    this.#matrices.set(parameter, matrix);
    return matrix;
  }

  /** A matrix with a row for each token, read through `gain` if it is an output. Four bits are too few for these. */
  vocabulary(parameter: Parameter, gain?: Float32Array): Promise<PackedMatrix> {
    const type = this.ops.weightType === "int4" ? "int8" : this.ops.weightType;
    return this.matrix(parameter, { type, inputScales: gain && evenOut(gain) });
  }
}
