import type { Precision } from "../ops.js";
import type { Addon, Engine } from "./addon.js";

/** A row-major matrix, read as it is or transposed. `rows` and `columns` are what the product sees. */
export interface Operand {
  readonly values: Float32Array;
  readonly rows: number;
  readonly columns: number;
  readonly transposed: boolean;
}

export function operand(values: Float32Array, columns: number): Operand {
  return { values, rows: values.length / columns, columns, transposed: false };
}

export function transpose({ values, rows, columns, transposed }: Operand): Operand {
  return { values, rows: columns, columns: rows, transposed: !transposed };
}

interface Epilogue {
  readonly scale?: number;
  readonly addend?: Float32Array;
  readonly addendScale?: number;
  readonly bias?: Float32Array;
}

/** The addon's general kernels, from which several ops are composed. */
export class Arithmetic {
  constructor(
    readonly addon: Addon,
    readonly engine: Engine,
    private readonly precision: Precision,
  ) {}

  /** output = scale * left · right + addendScale * addend + bias. Only `addend` may be `output`. */
  matmul(output: Float32Array, left: Operand, right: Operand, epilogue: Epilogue = {}): void {
    const { scale = 1, addend, addendScale = 1, bias } = epilogue;
    const sizes = [left.rows, right.columns, left.columns] as const;
    const operands = [left.values, left.transposed, right.values, right.transposed] as const;
    const bf16 = this.precision === "bf16";
    this.addon.matmul(this.engine, ...sizes, ...operands, output, bf16, scale, addend, addendScale, bias);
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
