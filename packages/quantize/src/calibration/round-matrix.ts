import type { Backend, Hessian, RoundedRows } from "@offramp/kernels";
import {
  cutAtBands,
  measureMatrix,
  type Parameter,
  relative,
  type TypedBand,
  type WeightSource,
} from "@offramp/transformer";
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
const dampingFor = (inputs: number, tokens: number): number => 0.1 + (2 * inputs) / Math.max(1, tokens);

/**
 * Feedback copes with inputs of somewhat different sizes, and does best if the columns are alike. Only inputs far above the
 * median have to be moved into their columns. A table's columns are left alone, since its rows are also looked up.
 */
function scalesFor({ role }: Parameter, columns: Float64Array, inputs: Float64Array): Float32Array {
  const median = inputs.toSorted()[inputs.length >> 1] || 1;
  const sizes = relative(columns);
  const power = role === "table" ? 0 : 0.5;
  return Float32Array.from(
    inputs,
    (square, at) => (sizes[at] as number) ** power * (1 + square / (2 * median)) ** -0.25,
  );
}

function join(parts: readonly RoundedRows[]): RoundedRows {
  const joined = (arrays: readonly (Uint8Array | Float32Array)[]): ArrayBuffer =>
    new Uint8Array(Buffer.concat(arrays.map(({ buffer }) => new Uint8Array(buffer)))).buffer;
  const [codes, scales] = [joined(parts.map((part) => part.codes)), joined(parts.map((part) => part.scales))];
  return { grid: (parts[0] as RoundedRows).grid, codes: new Uint8Array(codes), scales: new Float32Array(scales) };
}

/** Rounds a matrix to suit the inputs that `hessian` has seen, which it uses up. */
export async function roundMatrix(
  { source, signal }: { readonly source: WeightSource; readonly signal?: AbortSignal | undefined },
  parameter: Parameter,
  bands: readonly TypedBand[],
  { hessian, tokens }: { readonly hessian: Hessian; readonly tokens: number },
): Promise<CalibratedMatrix> {
  const inputs = parameter.shape[1] as number;
  const inputScales = scalesFor(parameter, (await measureMatrix(source, parameter)).columns, hessian.diagonal());
  const round = hessian.factor(inputScales, dampingFor(inputs, tokens));
  const parts: RoundedRows[][] = bands.map(() => []);
  for await (const chunk of source.rows(parameter)) {
    signal?.throwIfAborted();
    for (const { band, values } of cutAtBands(chunk, bands, inputs))
      parts[band]?.push(round(values, bands[band]?.type as CalibratedType, TRIALS));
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
