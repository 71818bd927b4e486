import type { NarrowOps } from "../ops.js";
import { matrixShape, sizeOf } from "../tensor.js";
import type { Arithmetic } from "./arithmetic.js";
import { alignedFloats, type BufferPool } from "./buffer-pool.js";
import { NativeTensor } from "./tensor.js";

const asNarrow = ({ buffer, byteOffset }: Float32Array, length: number): Uint16Array =>
  new Uint16Array(buffer, byteOffset, length);

export function narrowOps({ addon, engine }: Arithmetic, pool: BufferPool): NarrowOps {
  return {
    matrix: (shape) => {
      const [size, [, width]] = [sizeOf(shape), matrixShape({ shape })];
      const narrowed = asNarrow(alignedFloats(addon, Math.ceil(size / 2)), size);
      const setRows = (firstRow: number, values: Float32Array): void => {
        const first = firstRow * width;
        addon.narrow(engine, values.length, values, narrowed.subarray(first, first + values.length));
      };
      return { value: new NativeTensor(shape, narrowed), setRows };
    },
    shrink: (tensor) => {
      if (!(tensor instanceof NativeTensor && tensor.values instanceof Float32Array)) return;
      const loan = pool.take(Math.ceil(tensor.size / 2));
      const narrowed = asNarrow(loan.values, tensor.size);
      addon.narrow(engine, tensor.size, tensor.values, narrowed);
      tensor.moveTo(narrowed, loan);
    },
    restore: (tensor) => {
      if (!(tensor instanceof NativeTensor && tensor.values instanceof Uint16Array)) return;
      const loan = pool.take(tensor.size);
      addon.widen(engine, tensor.size, tensor.values, loan.values);
      tensor.moveTo(loan.values, loan);
    },
  };
}
