import { describe, expect, test } from "vitest";
import { GRIDS, restoreRows, rotateBlocks } from "../src/grids.js";
import { openNativeBackend } from "../src/native/backend.js";
import { randomKey, randomUniform } from "../src/random.js";
import { openReferenceBackend } from "../src/reference/backend.js";
import { relativeError } from "./closeness.js";
import { decodingSets } from "./decoding-backends.js";
import { normal } from "./decoding-inputs.js";

const OURS = ["int8", "int6", "int5", "int4"];
/** Twice the error of rounding the inputs. */
const TOLERANCE = 0.03;

const uniform = (name, length) => {
  const key = randomKey(7, name);
  return new Float32Array(length).map((_, at) => randomUniform(key, 0, at));
};
const whole = (name, length, least, end) => uniform(name, length).map((u) => least + Math.floor(u * (end - least)));

/** Every code and factor comes up. Scales have both signs, and GGUF's are as small as to be subnormal in fp16. */
function randomRows(grid, rows, inputs) {
  const { bits, span, group, hasOffsets } = GRIDS[grid];
  const spans = rows * Math.ceil(inputs / span);
  const scalesOf = (name) => whole(name, spans, -255, 256).map((n, at) => n * 2 ** (at % 3 ? -20 : -24));
  const [least, end] = grid === "Q2_K" ? [0, 16] : [-128, 128];
  const factorsOf = (name) =>
    group < span ? Int8Array.from(whole(name, (spans * span) / group, least, end)) : undefined;
  return {
    grid,
    codes: Uint8Array.from(whole("codes", spans * span, grid === "int8" ? 1 : 0, 2 ** bits)),
    scales: scalesOf("scales"),
    factors: factorsOf("factors"),
    ...(hasOffsets && { offsets: scalesOf("offsets"), offsetFactors: factorsOf("offset factors") }),
  };
}

function product(input, weights, inputs) {
  const outputs = weights.length / inputs;
  return Float32Array.from({ length: (input.length / inputs) * outputs }, (_, at) => {
    const [row, output] = [Math.floor(at / outputs) * inputs, (at % outputs) * inputs];
    let sum = 0;
    for (let index = 0; index < inputs; index++) sum += input[row + index] * weights[output + index];
    return sum;
  });
}

function matrixOf(ops, spec, ...bands) {
  const matrix = ops.matrix(spec);
  for (const [firstRow, values] of bands) matrix.setRows(firstRow, values);
  return matrix;
}

const project = (ops, matrix, input, inputs, fusion = {}) =>
  ops.read(matrix.project(ops.tensor(input, [input.length / inputs, inputs]), fusion));
const allRows = (ops, matrix, count) => ops.read(matrix.lookUp(Int32Array.from({ length: count }, (_, at) => at)));
const bitsOf = (values) => Buffer.from(values.buffer, values.byteOffset, values.byteLength).toString("hex");

const OUTPUTS = 35;
const cases = Object.entries(GRIDS).map(([grid, { span, rotated }]) => {
  const inputs = rotated ? 150 : span === 32 ? 96 : 512;
  const rounded = randomRows(grid, OUTPUTS, inputs);
  const weights = restoreRows(rounded, inputs);
  const input = normal("input", 19 * inputs);
  return { grid, inputs, rounded, weights, input, expected: product(input, weights, inputs) };
});

describe.each(decodingSets)("native %s", async (instructionSet) => {
  const open = (threads) => openNativeBackend({ precision: "fp32", instructionSet, threads });
  const [ops, threaded] = [await open(1), await open(2)];

  test.each(cases)("$grid keeps its values, and multiplies each row as if alone", (one) => {
    const { grid, inputs, rounded, weights, input, expected } = one;
    const matrix = matrixOf(ops, { type: grid, outputs: OUTPUTS, inputs }, [0, rounded]);
    expect(matrix.bytes).toBe(ops.bytesOf(grid, OUTPUTS, inputs));
    expect(relativeError(allRows(ops, matrix, OUTPUTS), weights)).toBe(0);

    const together = project(
      threaded,
      matrixOf(threaded, { type: grid, outputs: OUTPUTS, inputs }, [0, rounded]),
      input,
      inputs,
    );
    expect(relativeError(together, expected)).toBeLessThan(TOLERANCE);
    // Each number of rows in a tile has its own kernels, for packed panels and for unpacked ones.
    for (let rows = 1; rows < 19; rows++) {
      const some = project(ops, matrix, input.subarray(-rows * inputs), inputs);
      expect(bitsOf(some)).toBe(bitsOf(together.subarray(-rows * OUTPUTS)));
    }
    for (const bad of [Number.NaN, Number.POSITIVE_INFINITY])
      expect(project(ops, matrix, input.slice(0, inputs).fill(bad, 37, 38), inputs).some(Number.isFinite)).toBe(false);
  });

  test.each(cases)("$grid sums exactly, even the largest levels", ({ grid }) => {
    const { bits, span, rotated } = GRIDS[grid];
    const rounded = randomRows(grid, 6, span);
    rounded.codes.fill(2 ** bits - 1, 0, span).fill(grid === "int8" ? 1 : 0, span, 2 * span);
    const matrix = matrixOf(ops, { type: grid, outputs: 6, inputs: span }, [0, rounded]);
    // Rounding leaves inputs of one magnitude in proportion, and then only their common step can be off, by half a level in 63.
    for (const input of [new Float32Array(span).fill(1), normal("signs", span).map(Math.sign)]) {
      if (rotated) rotateBlocks(input);
      const [actual, expected] = [project(ops, matrix, input, span), product(input, restoreRows(rounded, span), span)];
      const step = rotated ? actual[0] / expected[0] : 1;
      expect(Math.abs(step - 1)).toBeLessThan(0.01);
      expect(
        relativeError(
          actual.map((value) => value / step),
          expected,
        ),
      ).toBeLessThan(1e-5);
    }
  });

  // The errors of a full search of each block's scale, over Gaussian blocks.
  test.each([
    ["int4", 0.00657],
    ["int5", 0.00206],
    ["int6", 0.00052],
  ])("rounds to %s as well as a full search does", (grid, error) => {
    const values = normal("weights", 2 ** 15);
    const restored = restoreRows(ops.roundRows(values, 256, grid), 256);
    const squares = restored.reduce((sum, value, at) => sum + (value - values[at]) ** 2, 0);
    expect(squares / values.reduce((sum, value) => sum + value * value, 0)).toBeLessThan(1.02 * error);
  });

  test.each(OURS)("rounds to %s as setRows does, and as every other instruction set", async (grid) => {
    const [outputs, inputs] = [9, 150];
    const values = normal("weights", outputs * inputs).fill(0, 0, inputs);
    const rounded = ops.roundRows(values, inputs, grid);
    const baseline = await openNativeBackend({ precision: "fp32", instructionSet: "baseline", threads: 1 });
    expect(rounded).toEqual(baseline.roundRows(values, inputs, grid));
    const matrix = matrixOf(ops, { type: grid, outputs, inputs }, [0, values]);
    expect(relativeError(allRows(ops, matrix, outputs), restoreRows(rounded, inputs))).toBe(0);
    for (const bad of [Number.NaN, Number.NEGATIVE_INFINITY])
      expect(ops.roundRows(values.slice(-64).fill(bad, 5, 6), 64, grid).scales.some(Number.isFinite)).toBe(false);
  });

  test("rounds to fp16 as IEEE 754 does, and multiplies by it", () => {
    const given = [
      1 + 2 ** -11,
      1 + 3 * 2 ** -11,
      -65519,
      65520,
      2 ** -25,
      -3 * 2 ** -25,
      2 ** -14 - 2 ** -26,
      Number.NaN,
    ];
    const table = matrixOf(ops, { type: "fp16", outputs: 1, inputs: 8 }, [0, Float32Array.from(given)]);
    expect([...allRows(ops, table, 1)]).toEqual([
      1,
      1 + 2 ** -9,
      -65504,
      Infinity,
      0,
      -(2 ** -23),
      2 ** -14,
      Number.NaN,
    ]);

    const [inputs, input] = [70, normal("input", 11 * 70)];
    const matrix = matrixOf(ops, { type: "fp16", outputs: OUTPUTS, inputs }, [0, normal("weights", OUTPUTS * inputs)]);
    const together = project(ops, matrix, input, inputs);
    expect(relativeError(together, product(input, allRows(ops, matrix, OUTPUTS), inputs))).toBeLessThan(1e-6);
    expect(project(ops, matrix, input.subarray(0, inputs), inputs)).toEqual(together.subarray(0, OUTPUTS));
  });
});

test.runIf(decodingSets.includes("avx2")).each(OURS)("both of AVX2's tunings give %s the same bits", async (grid) => {
  const { inputs, rounded, input } = cases.find((one) => one.grid === grid);
  // The largest and the smallest level, times the largest inputs of either sign, wrap sums of 16 bits around the most.
  const codes = rounded.codes
    .slice()
    .fill(2 ** GRIDS[grid].bits - 1, 0, 64)
    .fill(grid === "int8" ? 1 : 0, 64, 128);
  const flat = new Float32Array(inputs).fill(1, 0, 1).fill(1, 64, 65);
  const rows = Float32Array.of(...flat, ...flat.map((value) => -value), ...input);
  const results = [];
  for (const instructionSet of ["avx2", "avx2-slower"]) {
    const ops = await openNativeBackend({ precision: "fp32", instructionSet, threads: 1 });
    const matrix = matrixOf(ops, { type: grid, outputs: OUTPUTS, inputs }, [0, { ...rounded, codes }]);
    results.push(
      [1, 2, 3, 4, 7, 9, 10, 11].map((count) => bitsOf(project(ops, matrix, rows.subarray(0, count * inputs), inputs))),
    );
  }
  expect(results[1]).toEqual(results[0]);
});

test("gives the same bits where a task is a run of panels, and where a few wide rows are rounded together", async () => {
  const ops = await openNativeBackend({ precision: "fp32", threads: 2 });
  for (const [outputs, inputs] of [
    [3100, 20],
    [35, 700],
  ]) {
    const rounded = randomRows("int6", outputs, inputs);
    const matrix = matrixOf(ops, { type: "int6", outputs, inputs }, [0, rounded]);
    const input = normal("input", 7 * inputs);
    const together = project(ops, matrix, input, inputs);
    expect(relativeError(together, product(input, restoreRows(rounded, inputs), inputs))).toBeLessThan(TOLERANCE);
    expect(bitsOf(project(ops, matrix, input.subarray(-inputs), inputs))).toBe(bitsOf(together.subarray(-outputs)));
  }
});

describe("a matrix of bands", async () => {
  const ops = await openNativeBackend({ precision: "fp32", threads: 1 });
  const [outputs, inputs] = [44, 256];
  const weight = (name, length) => ({ value: ops.tensor(normal(name, length), [length]) });
  const [norm, bias] = [{ kind: "rms", epsilon: 1e-5, gain: weight("gain", inputs) }, weight("bias", outputs)];
  const inputScales = normal("scales", inputs, 0.2).map(Math.exp);
  const input = normal("input", 3 * inputs);

  test.each([
    { gated: false, sizes: { Q4_K: 21, fp16: 3, int5: 20 } },
    { gated: true, sizes: { Q6_K: 22, int4: 22 } },
    { gated: true, sizes: { int8: 5, Q5_K: 30, fp32: 9 } },
    { gated: true, sizes: { int6: 5, bf16: 39 } },
  ])("is its bands side by side: %j", ({ gated, sizes }) => {
    const type = Object.entries(sizes).map(([type, rows]) => ({ type, rows }));
    const matrix = ops.matrix({ type, outputs, inputs, gated, inputScales });
    expect(matrix.bytes).toBe(ops.bytesOf(type, outputs, inputs, gated));
    const [weights, products] = [[], [[], [], []]];
    for (const { type: grid, rows } of type) {
      const values = grid in GRIDS ? randomRows(grid, rows, inputs) : normal("floats", rows * inputs, 0.1);
      matrix.setRows(weights.length / inputs, values);
      const alone = matrixOf(ops, { type: grid, outputs: rows, inputs, inputScales }, [0, values]);
      const restored = allRows(ops, alone, rows);
      if (grid in GRIDS) expect(relativeError(restored, restoreRows(values, inputs, inputScales))).toBe(0);
      weights.push(...restored);
      for (const [at, value] of project(ops, alone, input, inputs, { norm }).entries())
        products[Math.floor(at / rows)].push(value);
    }
    const width = gated ? outputs / 2 : outputs;
    const residual = ops.tensor(normal("residual", 3 * width), [3, width]);
    const biases = ops.read(bias.value);
    const biased = ops.tensor(
      Float32Array.from(products.flat(), (value, at) => value + biases[at % outputs]),
      [3, outputs],
    );
    const expected = ops.read(ops.add(ops.activation(biased, { kind: "silu", gated }), residual));
    expect(project(ops, matrix, input, inputs, { norm, bias, activation: "silu", residual })).toEqual(expected);
    if (!gated) expect(relativeError(allRows(ops, matrix, outputs), weights)).toBe(0);
  });

  test("takes about the bytes that a GGUF file does", () => {
    // The bytes for 256 weights in the file.
    const stored = { Q8_0: 272, Q5_0: 176, Q5_1: 192, Q4_0: 144, Q4_1: 160, IQ4_NL: 144, IQ4_XS: 136 };
    for (const [grid, bytes] of Object.entries({ ...stored, Q6_K: 210, Q5_K: 176, Q4_K: 144, Q3_K: 110, Q2_K: 84 }))
      expect(ops.bytesOf(grid, 32, 256) / 32, grid).toBeLessThan(1.04 * bytes);
  });

  test("refuses what it cannot hold", () => {
    const type = [
      { rows: 2, type: "int4" },
      { rows: 2, type: "Q2_K" },
      { rows: 2, type: "int8" },
    ];
    const matrix = ops.matrix({ type, outputs: 6, inputs });
    const changed = (grid, key, value) => {
      const rows = randomRows(grid, 1, inputs);
      rows[key][0] = value;
      return rows;
    };
    const calls = [
      () => ops.matrix({ type, outputs: 7, inputs }),
      () => ops.matrix({ type: "Q4_K", outputs: 1, inputs: 288 }),
      () => ops.matrix({ type: "Q4_Z", outputs: 1, inputs }),
      () => ops.roundRows(input, inputs, "Q4_0"),
      () => ops.roundRows(input, 100, "int4"),
      () => matrix.lookUp(Int32Array.of(6)),
      () => matrix.setRows(1, new Float32Array(2 * inputs)),
      () => matrix.setRows(2, new Float32Array(inputs)),
      () => matrix.setRows(0, randomRows("int5", 1, inputs)),
      () => matrix.setRows(0, { ...randomRows("int4", 1, inputs), codes: new Uint8Array(64) }),
      () => matrix.setRows(2, { ...randomRows("Q2_K", 1, inputs), offsetFactors: undefined }),
      () => matrix.setRows(0, changed("int4", "codes", 16)),
      () => matrix.setRows(0, changed("int4", "scales", 0.1)),
      () => matrix.setRows(2, changed("Q2_K", "offsets", 0.1)),
      () => matrix.setRows(2, changed("Q2_K", "factors", 16)),
      () => matrix.setRows(4, changed("int8", "codes", 0)),
    ];
    for (const call of calls) expect(call, String(call)).toThrow(TypeError);
    expect(() => openReferenceBackend("fp32").matrix({ type, outputs: 6, inputs })).toThrow(/need the native backend/);
  });
});
