import type { Ops } from "../ops.js";
import { checkRow, matrixShape, refusal, sizeOf, type Tensor, type TensorRow } from "../tensor.js";
import type { Arithmetic } from "./arithmetic.js";
import { alignedFloats, BufferPool, type Loan } from "./buffer-pool.js";

// All the native backends of a thread share these, and take each other's tensors.
let sharedPool: BufferPool | undefined;
let live: number = 0;

export const liveTensors = (): number => live;

/** A shape over an array. */
class NativeTensor implements Tensor {
  readonly dtype = "float32";
  readonly size: number;

  constructor(
    readonly shape: readonly number[],
    public values: Float32Array | undefined,
    /** If the array came from the pool. */
    private readonly loan?: Loan,
  ) {
    this.size = values?.length ?? 0;
    live++;
  }

  dispose(): void {
    if (!this.values) return;
    this.loan?.giveBack();
    this.values = undefined;
    live--;
  }
}

/** The tensor's own memory. */
export function valuesOf(tensor: Tensor): Float32Array {
  if (tensor instanceof NativeTensor && tensor.values) return tensor.values;
  throw refusal(tensor instanceof NativeTensor);
}

export function rowOf(source: TensorRow, width?: number): Float32Array {
  const length = checkRow(source, width);
  return valuesOf(source.tensor).subarray(source.row * length, (source.row + 1) * length);
}

export function optional(tensor: Tensor | undefined): Float32Array | undefined {
  return tensor && valuesOf(tensor);
}

type Storage = "tensor" | "build" | "variable" | "withPart" | "assign" | "read" | "view";

/** The ops that make tensors and move their rows, which the others are built on. */
export interface TensorOps extends Pick<Ops, Storage | "sliceRows" | "stackRows" | "embedding" | "embeddingBackward"> {
  /** A tensor with any contents, for a kernel to fill. */
  empty(shape: readonly number[]): Tensor;
}

export function tensorOps(math: Arithmetic): TensorOps {
  const { addon, engine } = math;
  sharedPool ??= new BufferPool(addon);
  const pool = sharedPool;
  const empty: TensorOps["empty"] = (shape) => {
    const loan = pool.take(sizeOf(shape));
    return new NativeTensor(shape, loan.values, loan);
  };
  const build: Ops["build"] = (shape, fill) => {
    const result = empty(shape);
    try {
      fill(valuesOf(result));
      return result;
    } catch (error) {
      result.dispose();
      throw error;
    }
  };
  const tensor: Ops["tensor"] = (values, shape) => build(shape, (output) => math.combine(output, values, 1));

  return {
    empty,
    build,
    tensor,
    variable: (shape, lifetime) =>
      lifetime
        ? build(shape, (values) => values.fill(0))
        : new NativeTensor(shape, alignedFloats(addon, sizeOf(shape))),
    withPart: (variable, first, count, use) => {
      const part = new NativeTensor([count], valuesOf(variable).subarray(first, first + count));
      try {
        use(part);
      } finally {
        part.dispose();
      }
    },
    assign: (variable, values) => {
      if (values.length !== variable.size)
        throw new TypeError(`expected ${variable.size} numbers, not ${values.length}`);
      if (values !== valuesOf(variable)) valuesOf(variable).set(values);
    },
    read: (input) => valuesOf(input).slice(),
    view: valuesOf,

    sliceRows: (input, first, count) => {
      const [, width] = matrixShape(input);
      return tensor(valuesOf(input).subarray(first * width, (first + count) * width), [count, width]);
    },
    stackRows: (rows, width) =>
      build([rows.length, width], (output) => {
        for (const [at, source] of rows.entries()) {
          if (source) output.set(rowOf(source, width), at * width);
          else output.fill(0, at * width, (at + 1) * width);
        }
      }),
    embedding: ({ value }, ids) => {
      const [entries, width] = matrixShape(value);
      return build([ids.length, width], (output) =>
        addon.gatherRows(engine, ids.length, width, entries, ids, valuesOf(value), output),
      );
    },
    embeddingBackward: (outputGradient, { gradient }, ids) => {
      if (!gradient) return;
      const [entries, width] = matrixShape(gradient);
      addon.scatterAddRows(engine, ids.length, width, entries, ids, valuesOf(gradient), valuesOf(outputGradient));
    },
  };
}
