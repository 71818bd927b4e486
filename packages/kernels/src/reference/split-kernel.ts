import { tf } from "../tfjs/library.js";
import type { CpuBackend } from "./cpu-backend.js";

/** `tf.split`, by whole runs of neighbouring values. The stock kernel works out the coordinates of every one. */
export const splitByRuns: tf.KernelFunc = ({ inputs, attrs, backend }) => {
  const host = backend as CpuBackend;
  const input = inputs.x as tf.Tensor;
  const { numOrSizeSplits, axis: askedAxis } = attrs as unknown as tf.SplitVAttrs;
  const [axis] = tf.util.parseAxisParam(askedAxis, input.shape) as [number];
  const values = host.readSync(input.dataId) as tf.TypedArray;
  // The input as [runs, its size along the axis, inner].
  const runs = tf.util.sizeFromShape(input.shape.slice(0, axis));
  const inner = tf.util.sizeFromShape(input.shape.slice(axis + 1));
  const stride = (input.shape[axis] as number) * inner;
  let offset = 0;
  return tf.backend_util.prepareSplitSize(input, numOrSizeSplits, axis).map((size) => {
    const length = size * inner;
    const part = tf.util.getTypedArrayFromDType(input.dtype as tf.NumericDataType, runs * length);
    for (let run = 0, from = offset; run < runs; run++, from += stride) {
      part.set(values.subarray(from, from + length), run * length);
    }
    offset += length;
    return host.makeTensorInfo(input.shape.with(axis, size), input.dtype, part);
  });
};
