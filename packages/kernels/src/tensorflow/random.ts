import type { Tensor } from "@tensorflow/tfjs-core";
import type { Dropout, RandomKey } from "../ops.js";
import { dropThreshold } from "../random.js";
import type { RawOps } from "./raw-ops.js";

// `randomBits` of ../random.ts, on the device. Words are held in int64, since int32 kernels run on the host even when
// there is a GPU, and not every TensorFlow has GPU kernels for uint32.

/** The bits at each pair of int64 coordinates, which are broadcast against each other. Consumes them. */
export function randomBits(raw: RawOps, key: RandomKey, rows: Tensor, columns: Tensor): Tensor {
  const keyed = (coordinates: Tensor, word: number): Tensor =>
    mix(raw, withScalar(raw, "BitwiseAnd", withScalar(raw, "AddV2", coordinates, word), 0xffffffff));
  return mix(raw, raw.run("BitwiseXor", [keyed(rows, key[0]), keyed(columns, key[1])]));
}

/** [rows, columns]: 0 where an element is dropped, and 1 elsewhere. */
export function keepMask(raw: RawOps, { rate, key, firstRow }: Dropout, rows: number, columns: number): Tensor {
  const counters = (start: number, length: number, shape: number[]): Tensor =>
    raw.int64(
      Array.from({ length }, (_, index) => start + index),
      shape,
    );
  const bits = randomBits(raw, key, counters(firstRow, rows, [rows, 1]), counters(0, columns, [columns]));
  return raw.cast(withScalar(raw, "GreaterEqual", bits, dropThreshold(rate)), "float32");
}

/** Consumes `words`. */
function mix(raw: RawOps, words: Tensor): Tensor {
  const xorShift = (x: Tensor, bits: number): Tensor => {
    const shifted = raw.run("RightShift", [x, raw.int64([bits], [])]);
    const result = raw.run("BitwiseXor", [x, shifted]);
    x.dispose();
    shifted.dispose();
    return result;
  };
  // Read as signed, a factor gives the same low 32 bits, and the product cannot overflow.
  const multiply = (x: Tensor, factor: number): Tensor =>
    withScalar(raw, "BitwiseAnd", withScalar(raw, "Mul", x, factor | 0), 0xffffffff);
  return xorShift(multiply(xorShift(multiply(xorShift(words, 16), 0x7feb352d), 15), 0x846ca68b), 16);
}

/** Consumes `words`: each of these temporaries is twice the size of the activations that it masks. */
function withScalar(raw: RawOps, op: string, words: Tensor, scalar: number): Tensor {
  const result = raw.run(op, [words, raw.int64([scalar], [])]);
  words.dispose();
  return result;
}
