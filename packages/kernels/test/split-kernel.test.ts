import fc from "fast-check";
import { expect, test } from "vitest";
import { openReferenceBackend } from "../src/reference/backend.js";
import { registerCpuBackend } from "../src/reference/cpu-backend.js";
import { tf } from "../src/tfjs/library.js";

test("the reference backend splits as stock TensorFlow.js does", () => {
  const ops = openReferenceBackend("fp32");
  registerCpuBackend("stock");
  const cases = fc.record({
    outer: fc.array(fc.integer({ min: 1, max: 3 }), { maxLength: 2 }),
    sizes: fc.array(fc.nat(3), { minLength: 1, maxLength: 3 }),
    inner: fc.array(fc.integer({ min: 1, max: 3 }), { maxLength: 2 }),
    dtype: fc.constantFrom("float32", "int32"),
    fromEnd: fc.boolean(),
  });
  fc.assert(
    fc.property(cases, ({ outer, sizes, inner, dtype, fromEnd }) => {
      const shape = [...outer, sizes.reduce((sum, size) => sum + size), ...inner];
      const values = Array.from({ length: tf.util.sizeFromShape(shape) }, (_, at) => at);
      const split = () =>
        tf
          .split(tf.tensor(values, shape, dtype), sizes, outer.length - (fromEnd ? shape.length : 0))
          .map((part) => ({ shape: part.shape, values: part.dataSync() }));
      // Any op makes its backend the active one.
      ops.tensor(Float32Array.of(0), [1]).dispose();
      expect(tf.getBackend()).toBe("offramp-reference");
      const ours = split();
      void tf.setBackend("stock");
      expect(ours).toEqual(split());
    }),
    { seed: 1, numRuns: 200 },
  );
});
