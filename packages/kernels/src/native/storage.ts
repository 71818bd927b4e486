import type { Ops } from "../ops.js";
import { checkRow, matrixShape, sizeOf, type Tensor } from "../tensor.js";
import type { Arithmetic } from "./arithmetic.js";
import { alignedFloats, BufferPool } from "./buffer-pool.js";
import { combine } from "./combine.js";
import { narrowOps } from "./narrow.js";
import { NativeTensor, rowOf, storageOf, valuesOf } from "./tensor.js";

/** All the native backends of a thread share it. */
let sharedPool: BufferPool | undefined;

type Storage = "tensor" | "build" | "variable" | "withPart" | "assign" | "combine" | "read" | "readAll" | "view";

/** The ops that make tensors and move their rows, which the others are built on. */
export interface TensorOps
  extends Pick<Ops, Storage | "narrow" | "sliceRows" | "stackRows" | "embedding" | "embeddingBackward"> {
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
    narrow: narrowOps(math, pool),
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
    combine,
    read: (input) => valuesOf(input).slice(),
    readAll: (inputs) => inputs.map((input) => valuesOf(input).slice()),
    view: valuesOf,

    sliceRows: (input, first, count) => {
      const [, width] = matrixShape(input);
      return tensor(valuesOf(input).subarray(first * width, (first + count) * width), [count, width]);
    },
    stackRows: (rows, width) =>
      build([rows.length, width], (output) => {
        for (let at = 0; at < rows.length; at++) {
          const source = rows[at];
          if (source) output.set(rowOf(source, width), at * width);
          else output.fill(0, at * width, (at + 1) * width);
        }
      }),
    embedding: ({ value }, ids) => {
      const [entries, width] = matrixShape(value);
      const table = storageOf(value);
      return build([ids.length, width], (output) => {
        if (table instanceof Float32Array)
          return addon.gatherRows(engine, ids.length, width, entries, ids, table, output);
        for (const [row, id] of ids.entries()) {
          const first = id * checkRow({ tensor: value, row: id });
          addon.widen(
            engine,
            width,
            table.subarray(first, first + width),
            output.subarray(row * width, (row + 1) * width),
          );
        }
      });
    },
    embeddingBackward: (outputGradient, { gradient }, ids) => {
      if (!gradient) return;
      const [entries, width] = matrixShape(gradient);
      addon.scatterAddRows(engine, ids.length, width, entries, ids, valuesOf(gradient), valuesOf(outputGradient));
    },
  };
}
