import type { Weight } from "../ops.js";
import { matrixShape, type Tensor } from "../tensor.js";
import type { Addon, Engine } from "./addon.js";
import type { ProductPrecisions } from "./precisions.js";
import { optional, storageOf, valuesOf } from "./tensor.js";

/** A row-major matrix, read as it is or transposed. `rows` and `columns` are what a product sees. */
export interface Matrix<Values = Float32Array> {
  readonly values: Values;
  readonly rows: number;
  readonly columns: number;
  /** Between the rows as they are stored. */
  readonly stride: number;
  readonly transposed: boolean;
}

/** A product's right side may be in bf16. */
type Stored = Float32Array | Uint16Array;

export function matrix<Values extends Stored>(
  values: Values,
  columns: number,
  stride: number = columns,
): Matrix<Values> {
  return { values, rows: values.length / stride, columns, stride, transposed: false };
}

export const matrixOf = (tensor: Tensor): Matrix => matrix(valuesOf(tensor), matrixShape(tensor)[1]);

export const weightOf = ({ value }: Weight): Matrix<Stored> => matrix(storageOf(value), matrixShape(value)[1]);

export function transpose<Values>({ values, rows, columns, stride, transposed }: Matrix<Values>): Matrix<Values> {
  return { values, rows: columns, columns: rows, stride, transposed: !transposed };
}

/** Bytes come in blocks of 64, and rounding to them pays only if each is then used many times. */
const LEAST_SIDE_IN_BYTES = 64;

interface ProductOptions {
  /** Its place in `PRECISIONS`. Default: the fine one. */
  readonly precision?: number;
  readonly scale?: number;
  readonly addend?: Float32Array;
  readonly bias?: Float32Array;
}

/** The addon's general kernels, from which several ops are composed. */
export class Arithmetic {
  constructor(
    readonly addon: Addon,
    readonly engine: Engine,
    readonly precisions: ProductPrecisions,
  ) {}

  /** Of the three products that a weight takes part in. It goes by the weight alone, so no row depends on the others. */
  precisionWith({ value }: Weight): number {
    return Math.min(...value.shape) < LEAST_SIDE_IN_BYTES ? this.precisions.fine : this.precisions.usual;
  }

  /** output = scale * left · right + addend + bias. Only `addend` may be `output`. */
  matmul(output: Float32Array, left: Matrix, right: Matrix<Stored>, options: ProductOptions = {}): void {
    const { precision = this.precisions.fine, scale = 1, addend, bias } = options;
    if (left.columns !== right.rows)
      throw new TypeError(`cannot multiply ${left.columns} columns by ${right.rows} rows`);
    const sizes = [left.rows, right.columns, left.columns] as const;
    const operands = [left.transposed, left.stride, left.values, right.transposed, right.stride, right.values] as const;
    const stride = output.length / left.rows;
    this.addon.matmul(this.engine, ...sizes, ...operands, stride, output, precision, scale, addend, bias);
  }

  /** The backward pass of input · weightᵀ. */
  projectBackward(inputGradient: Float32Array, outputGradient: Matrix, input: Matrix, weight: Weight): void {
    const [gradient, precision] = [optional(weight.gradient), this.precisionWith(weight)];
    if (gradient) this.matmul(gradient, transpose(outputGradient), input, { precision, addend: gradient });
    this.matmul(inputGradient, outputGradient, weightOf(weight), { precision });
  }

  /** output = aScale * a + b. Either may be `output`. */
  combine(output: Float32Array, a: Float32Array, aScale: number, b?: Float32Array): void {
    this.addon.combine(this.engine, output.length, output, a, aScale, b, 1);
  }

  addColumnSums(sums: Float32Array, values: Float32Array): void {
    this.addon.addColumnSums(this.engine, values.length / sums.length, sums.length, values, sums);
  }
}
