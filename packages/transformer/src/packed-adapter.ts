// An adapter that decodes beside its base, so that rows with different adapters can share a pass.
import type { Span } from "@offramp/core-parallel";
import type { Backend, LowRankMatrices, MatrixSpec, PackedMatrix, WeightType } from "@offramp/kernels";
import type { Parameter } from "./parameter.js";

/** Adds scale · up · down to a matrix. */
export interface LowRank {
  readonly rank: number;
  readonly scale: number;
  /** [rank, inputs] */
  readonly down: Float32Array;
  /** [outputs, rank] */
  readonly up: Float32Array;
}

/** For each matrix that it changes: the parts of that, such as the queries, which have a term. */
export type AdapterValues = ReadonlyMap<Parameter, readonly (LowRank & { readonly outputs: Span })[]>;

/** The parts of a matrix share two products: their `down`s are stacked, and their `up`s lie along a diagonal. */
export type PackedAdapter = ReadonlyMap<Parameter, LowRankMatrices>;

/** A term is small beside its base, so at the base's width or more its rounding error is small beside the base's too. */
function typeOver(base: string): WeightType {
  if (/^(int|I?Q)\d/.test(base)) return "int8";
  return base === "bf16" ? base : "fp32";
}

function specsOf(weight: Parameter, parts: readonly LowRank[], base: string): [down: MatrixSpec, up: MatrixSpec] {
  const [outputs, inputs] = weight.shape as [number, number];
  const [type, rank] = [typeOver(base), parts.reduce((sum, part) => sum + part.rank, 0)] as const;
  return [
    { type, outputs: rank, inputs },
    { type, outputs, inputs: rank },
  ];
}

/** What `packAdapter` would take. */
export function adapterBytes(ops: Backend, values: AdapterValues, base: string): number {
  const specs = [...values].flatMap(([weight, parts]) => specsOf(weight, parts, base));
  return specs.reduce((sum, { type, outputs, inputs }) => sum + ops.bytesOf(type, outputs, inputs), 0);
}

/** For a base whose weights are of the type `base`, and are whole on this rank. */
export function packAdapter(ops: Backend, values: AdapterValues, base: string): PackedAdapter {
  const pack = (spec: MatrixSpec, rows: Float32Array): PackedMatrix => {
    const matrix = ops.matrix(spec);
    matrix.setRows(0, rows);
    return matrix;
  };
  const packed: Map<Parameter, LowRankMatrices> = new Map();
  for (const [weight, parts] of values) {
    const [downSpec, upSpec] = specsOf(weight, parts, base);
    const downs = new Float32Array(downSpec.outputs * downSpec.inputs);
    const ups = new Float32Array(upSpec.outputs * upSpec.inputs);
    let first = 0;
    for (const { rank, scale, down, up, outputs } of parts) {
      downs.set(down, first * downSpec.inputs);
      for (let row = 0; row < outputs.count; row++) {
        const start = (outputs.first + row) * upSpec.inputs + first;
        for (let at = 0; at < rank; at++) ups[start + at] = scale * (up[row * rank + at] as number);
      }
      first += rank;
    }
    packed.set(weight, { down: pack(downSpec, downs), up: pack(upSpec, ups) });
  }
  return packed;
}

/** Consecutive rows of a pass that have the same adapter, or none. */
export interface AdapterRun {
  readonly adapter: PackedAdapter | undefined;
  rows: number;
}

/** Undefined if no row has an adapter. */
export function adapterRunsOf(segments: readonly Readonly<Partial<AdapterRun>>[]): AdapterRun[] | undefined {
  if (!segments.some(({ adapter }) => adapter)) return undefined;
  const runs: AdapterRun[] = [];
  for (const { adapter, rows = 0 } of segments) {
    const last = runs.at(-1);
    if (last && last.adapter === adapter) last.rows += rows;
    else runs.push({ adapter, rows });
  }
  return runs;
}
