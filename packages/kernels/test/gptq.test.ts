import { describe, expect, test } from "vitest";
import { GRIDS, openBackend, restoreRows, rotateBlocks } from "../src/index.js";
import { normal } from "./decoding-inputs.js";

const [TOKENS, ROWS] = [400, 19];

/** Inputs whose columns share a few directions, as a model's do. */
function correlated(inputs) {
  const [shared, mixing] = [normal("shared", TOKENS * 4), normal("mixing", 4 * inputs)];
  return normal("own", TOKENS * inputs, 0.3).map((own, at) => {
    const [token, column] = [Math.floor(at / inputs), at % inputs];
    return [0, 1, 2, 3].reduce((sum, part) => sum + shared[4 * token + part] * mixing[4 * column + part], own);
  });
}

async function rounderFor(values, inputs, scales, damping, threads = 1) {
  const ops = await openBackend({ backend: "native", threads });
  const hessian = ops.hessian(inputs);
  for (const half of [values.subarray(0, 150 * inputs), values.subarray(150 * inputs)])
    hessian.add(ops.tensor(half, [half.length / inputs, inputs]));
  return { ops, diagonal: hessian.diagonal(), round: hessian.factor(scales, damping) };
}

/** By Gauss-Jordan elimination, which a positive definite matrix allows without pivoting. */
function invert(matrix) {
  for (const [at, row] of matrix.entries()) {
    const pivot = row[at];
    row[at] = 1;
    for (const column of row.keys()) row[column] /= pivot;
    for (const other of matrix.filter((one) => one !== row)) {
      const factor = other[at];
      other[at] = 0;
      for (const column of row.keys()) other[column] -= factor * row[column];
    }
  }
  return matrix;
}

test("it makes the choices of the paper's algorithm, which updates the inverse Hessian", async () => {
  const inputs = 128;
  const [values, weights] = [correlated(inputs), normal("weights", ROWS * inputs)];
  const scales = normal("scales", inputs, 0.2).map(Math.exp);
  const { round, diagonal } = await rounderFor(values, inputs, scales, 0);
  const { codes, scales: steps } = round(weights, "int4", 3);
  const squares = values.reduce((sum, value, at) => sum + (at % inputs === 5 ? value * value : 0), 0);
  expect(diagonal[5] / squares).toBeCloseTo(1, 3);

  const x = values.map((value, at) => value * scales[at % inputs]);
  const w = weights.map((value, at) => value / scales[at % inputs]);
  for (const rotated of [x, w]) rotateBlocks(rotated);
  const hessian = Array.from({ length: inputs }, (_, row) =>
    Float64Array.from({ length: inputs }, (_, column) => {
      let sum = 0;
      for (let token = 0; token < TOKENS; token++) sum += x[token * inputs + row] * x[token * inputs + column];
      return row === column ? 1.001 * sum : sum;
    }),
  );
  const [inverse, { levels }] = [invert(hessian), GRIDS.int4];
  let furthest = 0;
  for (let column = inputs - 1; column >= 0; column--) {
    const own = Float64Array.from(inverse[column]);
    for (let row = 0; row < ROWS; row++) {
      const [at, step] = [row * inputs + column, steps[2 * row + (column >> 6)]];
      const error = w[at] - step * levels[codes[at]];
      const least = Math.min(...Array.from(levels, (level) => Math.abs(w[at] - step * level)));
      furthest = Math.max(furthest, (Math.abs(error) - least) / Math.abs(step));
      for (let other = 0; other < column; other++) w[row * inputs + other] -= (error * own[other]) / own[column];
    }
    for (const [at, line] of inverse.entries())
      for (let other = 0; other < column; other++) line[other] -= (own[at] * own[other]) / own[column];
  }
  // Levels are at least 3 apart, so only a near tie can have gone the other way.
  expect(furthest).toBeLessThan(0.1);
});

describe("with a row that is not whole spans", () => {
  const inputs = 150;
  const [values, weights, ones] = [correlated(inputs), normal("w", ROWS * inputs), new Float32Array(inputs).fill(1)];

  test.each(["int4", "int5", "int6", "int8"])("%s errs far less in its outputs than plain rounding", async (grid) => {
    const { ops, round } = await rounderFor(values, inputs, ones, 0.01);
    const errorOf = (rounded) => {
      const errors = restoreRows(rounded, inputs).map((value, at) => value - weights[at]);
      const weight = { value: ops.tensor(errors, [ROWS, inputs]) };
      return ops.read(ops.sumsOfSquares([ops.linear(ops.tensor(values, [TOKENS, inputs]), { weight })]))[0];
    };
    const rounded = round(weights, grid, 3);
    expect(errorOf(rounded)).toBeLessThan(0.2 * errorOf(ops.roundRows(weights, inputs, grid)));
    // A packed matrix refuses codes and scales that it cannot hold exactly.
    ops.matrix({ type: grid, outputs: ROWS, inputs }).setRows(0, rounded);
  });

  test("a row depends neither on the others nor on the threads", async () => {
    const many = normal("many", 200 * inputs);
    const all = (await rounderFor(values, inputs, ones, 0.1, 2)).round(many, "int5", 1);
    const last = (await rounderFor(values, inputs, ones, 0.1)).round(many.subarray(190 * inputs), "int5", 1);
    expect(last.codes).toEqual(all.codes.slice(190 * 192));
  });

  test("with no inputs seen, and a row of zeros, it rounds plainly", async () => {
    const ops = await openBackend({ backend: "native", threads: 1 });
    const given = weights.slice().fill(0, 0, inputs);
    const restored = restoreRows(ops.hessian(inputs).factor(ones, 1)(given, "int6", 3), inputs);
    expect(restored.subarray(0, inputs).every((value) => value === 0)).toBe(true);
    expect(restored.reduce((sum, value, at) => sum + (value - given[at]) ** 2, 0) / given.length).toBeLessThan(7e-4);
  });
});
