import type { Backend, Hessian, RoundedRows } from "@offramp/kernels";
import { balance, measureMatrix, type Parameter, type TypedBand, type WeightSource } from "@offramp/transformer";
import type { CalibratedType } from "../settings.js";

/** Scales tried for each span and sign. Twice as many would take twice as long, for 3% less error. */
export const TRIALS = 5;

export interface CalibratedMatrix {
  readonly parameter: Parameter;
  readonly inputScales?: Float32Array;
  readonly bands: { readonly rows: number; readonly rounded: RoundedRows }[];
}

export const hessianOf = (ops: Backend, { shape }: Parameter): Hessian =>
  (ops as Required<Backend>).hessian(shape[1] as number);

/** With few tokens for each input, much of a Hessian is chance, and rounding to suit that would harm other text. */
const dampingFor = (inputs: number, tokens: number): number => 0.01 + (0.25 * inputs) / Math.max(1, tokens);

function join(parts: readonly RoundedRows[]): RoundedRows {
  const bytes = Buffer.concat(parts.map(({ scales }) => new Uint8Array(scales.buffer)));
  const scales = new Float32Array(new Uint8Array(bytes).buffer);
  return {
    grid: (parts[0] as RoundedRows).grid,
    codes: new Uint8Array(Buffer.concat(parts.map(({ codes }) => codes))),
    scales,
  };
}

/** Rounds a matrix to suit the inputs that `hessian` has seen, which it uses up. */
export async function roundMatrix(
  { source, signal }: { readonly source: WeightSource; readonly signal?: AbortSignal | undefined },
  parameter: Parameter,
  bands: readonly TypedBand[],
  { hessian, tokens }: { readonly hessian: Hessian; readonly tokens: number },
): Promise<CalibratedMatrix> {
  const inputs = parameter.shape[1] as number;
  // A table's columns may be small because nothing reads them. In a layer, it is more often because their inputs are large.
  const columnPower = parameter.role === "table" ? 0 : 0.25;
  const { columns } = await measureMatrix(source, parameter);
  const inputScales = balance(columns, hessian.diagonal(), columnPower);
  const round = hessian.factor(inputScales, dampingFor(inputs, tokens));
  const parts: RoundedRows[][] = bands.map(() => []);
  for await (const { firstRow, values } of source.rows(parameter)) {
    signal?.throwIfAborted();
    let start = -firstRow;
    for (const [at, { rows, type }] of bands.entries()) {
      const own = values.subarray(Math.max(0, start) * inputs, Math.max(0, start + rows) * inputs);
      if (own.length > 0) parts[at]?.push(round(own, type as CalibratedType, TRIALS));
      start += rows;
    }
  }
  return { parameter, inputScales, bands: bands.map(({ rows }, at) => ({ rows, rounded: join(parts[at] ?? []) })) };
}

/** Makes it the matrix that passes use. */
export function install(ops: Backend, { parameter, inputScales, bands }: CalibratedMatrix): void {
  const [outputs, inputs] = parameter.shape as [number, number];
  const type = bands.map(({ rows, rounded }) => ({ rows, type: rounded.grid }));
  parameter.packed = ops.matrix({ type, inputScales, outputs, inputs, gated: parameter.gated });
  let firstRow = 0;
  for (const { rows, rounded } of bands) {
    parameter.packed.setRows(firstRow, rounded);
    firstRow += rows;
  }
}
