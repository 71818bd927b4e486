import { PRECISIONS, type Precision } from "../ops.js";
import type { Addon, Engine } from "./addon.js";

/** A row-major matrix, read as it is or transposed. `rows` and `columns` are what a product sees. */
export interface Matrix {
  readonly values: Float32Array;
  readonly rows: number;
  readonly columns: number;
  /** Between the rows as they are stored. */
  readonly stride: number;
  readonly transposed: boolean;
}

export function matrix(values: Float32Array, columns: number, stride: number = columns): Matrix {
  return { values, rows: values.length / stride, columns, stride, transposed: false };
}

export function transpose({ values, rows, columns, stride, transposed }: Matrix): Matrix {
  return { values, rows: columns, columns: rows, stride, transposed: !transposed };
}

interface ProductOptions {
  readonly scale?: number;
  readonly addend?: Float32Array;
  readonly bias?: Float32Array;
}

/** A linear map's weight [outputs, inputs], and its gradient unless it is frozen. */
export interface Projection {
  readonly weight: Matrix;
  readonly gradient: Float32Array | undefined;
}

/** The addon's general kernels, from which several ops are composed. */
export class Arithmetic {
  constructor(
    readonly addon: Addon,
    readonly engine: Engine,
    private readonly precision: Precision,
  ) {}

  /** output = scale * left · right + addend + bias. Only `addend` may be `output`. */
  matmul(output: Float32Array, left: Matrix, right: Matrix, options: ProductOptions = {}): void {
    const { scale = 1, addend, bias } = options;
    if (left.columns !== right.rows)
      throw new TypeError(`cannot multiply ${left.columns} columns by ${right.rows} rows`);
    this.addon.matmul(
      this.engine,
      left.rows,
      right.columns,
      left.columns,
      left.transposed,
      left.stride,
      left.values,
      right.transposed,
      right.stride,
      right.values,
      output.length / left.rows,
      output,
      PRECISIONS.indexOf(this.precision),
      scale,
      addend,
      bias,
    );
  }

  /** The backward pass of input · weightᵀ. */
  projectBackward(
    inputGradient: Float32Array,
    outputGradient: Matrix,
    input: Matrix,
    { weight, gradient }: Projection,
  ): void {
    if (gradient) this.matmul(gradient, transpose(outputGradient), input, { addend: gradient });
    this.matmul(inputGradient, outputGradient, weight);
  }

  /** output = aScale * a + bScale * b. Either may be `output`. */
  combine(output: Float32Array, a: Float32Array, aScale: number, b?: Float32Array, bScale: number = 1): void {
    this.addon.combine(this.engine, output.length, output, a, aScale, b, bScale);
  }

  sumOfSquares(values: Float32Array): number {
    return this.addon.sumOfSquares(this.engine, values.length, values);
  }

  addColumnSums(sums: Float32Array, values: Float32Array): void {
    this.addon.addColumnSums(this.engine, values.length / sums.length, sums.length, values, sums);
  }
}
