import { openBackend } from "@offramp/kernels";
import { expect, test } from "vitest";
import { smoothingScales } from "../src/smoothing.js";

test("smoothing takes most of the rounding error that one large feature brings", async () => {
  const ops = await openBackend({ backend: "native", threads: 1 });
  const [outputs, inputs] = [32, 64];
  const weights = Float32Array.from({ length: outputs * inputs }, (_, at) => Math.sin(at * at));
  const rows = Float32Array.from({ length: 8 * inputs }, (_, at) => (at % inputs === 5 ? 100 : Math.cos(at * at)));
  const productOf = (format) => {
    const matrix = ops.matrix({ outputs, inputs, ...format });
    matrix.setRows(0, weights);
    return ops.read(matrix.project(ops.tensor(rows, [8, inputs]), {}));
  };
  const exact = productOf({ type: "fp32" });
  const errorOf = (inputScales) =>
    Math.hypot(...productOf({ type: "int8", inputScales }).map((value, at) => value - exact[at]));
  const source = { rows: () => [{ firstRow: 0, values: weights }] };
  expect(errorOf(await smoothingScales(rows, source, { shape: [outputs, inputs] }))).toBeLessThan(errorOf() / 3);
});
