import type { Weight } from "../ops.js";
import { matrixShape, type Tensor } from "../tensor.js";
import type { Addon, Engine } from "./addon.js";
import { optional, valuesOf } from "./tensor.js";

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

export const matrixOf = (tensor: Tensor): Matrix => matrix(valuesOf(tensor), matrixShape(tensor)[1]);

export function transpose({ values, rows, columns, stride, transposed }: Matrix): Matrix {
  return { values, rows: columns, columns: rows, stride, transposed: !transposed };
}

interface ProductOptions {
  readonly scale?: number;
  readonly addend?: Float32Array;
  readonly bias?: Float32Array;
}

/** The addon's general kernels, from which several ops are composed. */
export class Arithmetic {
  constructor(
    readonly addon: Addon,
    readonly engine: Engine,
    /** Its place in `PRECISIONS`. */
    private readonly precision: number,
  ) {}

  /** output = scale * left · right + addend + bias. Only `addend` may be `output`. */
  matmul(output: Float32Array, left: Matrix, right: Matrix, { scale = 1, addend, bias }: ProductOptions = {}): void {
    if (left.columns !== right.rows)
      throw new TypeError(`cannot multiply ${left.columns} columns by ${right.rows} rows`);
    const sizes = [left.rows, right.columns, left.columns] as const;
    const operands = [left.transposed, left.stride, left.values, right.transposed, right.stride, right.values] as const;
    const stride = output.length / left.rows;
    this.addon.matmul(this.engine, ...sizes, ...operands, stride, output, this.precision, scale, addend, bias);
  }

  /** The backward pass of input · weightᵀ. */
  projectBackward(inputGradient: Float32Array, outputGradient: Matrix, input: Matrix, weight: Weight): void {
    const gradient = optional(weight.gradient);
    if (gradient) this.matmul(gradient, transpose(outputGradient), input, { addend: gradient });
    this.matmul(inputGradient, outputGradient, matrixOf(weight.value));
  }

  /** output = aScale * a + b. Either may be `output`. */
  combine(output: Float32Array, a: Float32Array, aScale: number, b?: Float32Array): void {
    this.addon.combine(this.engine, output.length, output, a, aScale, b, 1);
  }

  addColumnSums(sums: Float32Array, values: Float32Array): void {
    this.addon.addColumnSums(this.engine, values.length / sums.length, sums.length, values, sums);
  }
}
