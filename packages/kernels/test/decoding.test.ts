import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { hostSampling } from "../src/decoding/host-sampling.js";
import { openNativeDecoding } from "../src/decoding/native.js";
import { randomKey, randomNormal } from "../src/random.js";
import { openReferenceBackend } from "../src/reference/backend.js";
import { liveTensors, relativeError } from "./closeness.js";
import { decodersUnderTest } from "./decoding-backends.js";

const normal = (name, length, deviation = 1) => randomNormal(randomKey(5, name), 1, length, deviation);

/** About three times the largest error of rounding normal numbers to each type. */
const TOLERANCE = { fp32: 1e-5, bf16: 1e-2, int8: 4e-2, int4: 0.35 };

/** Runs `compute` on the reference backend's tensors. */
function oracle(compute) {
  const ops = openReferenceBackend("fp32");
  const made = [];
  const keep = (tensor) => made[made.push(tensor) - 1];
  const weight = (values, shape = [values?.length]) => {
    if (!values) return undefined;
    const value = keep(ops.variable(shape));
    ops.assign(value, values);
    return { value };
  };
  const result = ops.read(keep(compute(ops, weight, keep)));
  for (const tensor of made) tensor.dispose();
  return result;
}

const norm = (kind, width) => ({
  kind,
  epsilon: 1e-5,
  gain: normal("gain", width),
  bias: kind === "layer" ? normal("shift", width) : undefined,
});

// Sizes fall on both sides of a vector, a panel, a block, a tile and a run of blocks.
const PROJECTIONS = [
  { rows: 5, inputs: 3, outputs: 7 },
  { rows: 9, inputs: 64, outputs: 32, accumulate: true },
  { rows: 3, inputs: 70, outputs: 49, norm: "layer", bias: true, activation: "gelu-tanh" },
  { rows: 19, inputs: 130, outputs: 42, norm: "rms", gated: true, activation: "silu" },
  { rows: 7, inputs: 33, outputs: 34, bias: true, gated: true, activation: "gelu", accumulate: true },
  { rows: 2, inputs: 841, outputs: 17, norm: "layer", scaled: true, activation: "relu" },
];

const ATTENTIONS = [
  { heads: 2, kvHeads: 2, headSize: 5, length: 33 },
  { heads: 6, kvHeads: 2, headSize: 6, length: 13, rotary: true, normed: true },
  { heads: 7, kvHeads: 1, headSize: 82, length: 70, rotary: true },
];

function packed(ops, spec, weights) {
  const matrix = ops.matrix({ ...spec, type: ops.weightType });
  // Out of order, and split inside a panel.
  matrix.setRows(3, weights.subarray(3 * spec.inputs));
  matrix.setRows(0, weights.subarray(0, 3 * spec.inputs));
  return matrix;
}

describe.each(decodersUnderTest)("$label", ({ open, type, skip }) => {
  test.skipIf(skip).each(PROJECTIONS)("projects %j, each row as if alone", async (shape) => {
    const { rows, inputs, outputs, gated = false, activation, accumulate } = shape;
    const width = gated ? outputs / 2 : outputs;
    const [weights, input] = [normal("weights", outputs * inputs, inputs ** -0.5), normal("input", rows * inputs)];
    const earlier = normal("earlier", rows * width);
    const bias = shape.bias && normal("bias", outputs);
    const fusion = { norm: shape.norm && norm(shape.norm, inputs), bias, activation, accumulate };
    const expected = oracle((ops, weight, keep) => {
      let state = keep(ops.tensor(input, [rows, inputs]));
      const layer = fusion.norm;
      if (layer) state = keep(ops.norm(state, { ...layer, gain: weight(layer.gain), bias: weight(layer.bias) }));
      state = keep(ops.linear(state, { weight: weight(weights, [outputs, inputs]), bias: weight(bias) }));
      return activation ? ops.activation(state, { kind: activation, gated }) : state;
    }).map((value, at) => value + (accumulate ? earlier[at] : 0));

    const before = await liveTensors();
    const inputScales = shape.scaled && normal("scales", inputs, 0.2).map(Math.exp);
    const [ops, single] = [await open(), await open(1)];
    const [together, alone] = [earlier.slice(), earlier.slice()];
    packed(ops, { outputs, inputs, gated, inputScales }, weights).project(input, together, fusion);
    expect(relativeError(together, expected)).toBeLessThan(TOLERANCE[type]);
    const matrix = packed(single, { outputs, inputs, gated, inputScales }, weights);
    for (let row = 0; row < rows; row++) {
      matrix.project(
        input.subarray(row * inputs, (row + 1) * inputs),
        alone.subarray(row * width, (row + 1) * width),
        fusion,
      );
    }
    expect(alone).toEqual(together);
    ops.dispose();
    single.dispose();
    expect(await liveTensors()).toBe(before);
  });

  test.skipIf(skip)("looks rows up as they were set, and lets a NaN show", async () => {
    const [ops, inputs, ids] = [await open(), 70, Int32Array.of(40, 0, 17, 17, 5)];
    const weights = normal("table", 41 * inputs).fill(0, 5 * inputs, 6 * inputs);
    const table = packed(
      ops,
      { outputs: 41, inputs, inputScales: normal("scales", inputs, 0.2).map(Math.exp) },
      weights,
    );
    const output = new Float32Array(ids.length * inputs).fill(9);
    table.lookUp(ids, output);
    table.lookUp(ids, output, true);
    const expected = [...ids].flatMap((id) =>
      [...weights.subarray(id * inputs, (id + 1) * inputs)].map((value) => 2 * value),
    );
    expect(relativeError(output, expected)).toBeLessThan(TOLERANCE[type]);

    const [input, products] = [new Float32Array(3 * inputs), new Float32Array(3 * 41)];
    input[inputs + 66] = Number.NaN;
    table.project(input, products, {});
    expect([0, 1, 2].map((row) => Math.abs(products[row * 41]))).toEqual([0, Number.NaN, 0]);
  });

  test.skipIf(skip).each(ATTENTIONS)("attends %j, however the rows are split and batched", async (shape) => {
    const { heads, kvHeads, headSize, length } = shape;
    const [inWidth, outWidth] = [(heads + 2 * kvHeads) * headSize, heads * headSize];
    const qkv = normal("qkv", length * inWidth);
    const angles = shape.rotary && normal("angles", length * headSize, 0.7);
    const gains = shape.normed && { query: normal("query", headSize), key: normal("key", headSize), epsilon: 1e-6 };
    const expected = oracle((ops, weight, keep) => {
      let state = ops.tensor(qkv, [length, inWidth]);
      if (gains)
        state = ops.queryKeyNorm(keep(state), { ...gains, query: weight(gains.query), key: weight(gains.key) }, shape);
      if (angles) state = ops.rotary(state, keep(ops.tensor(angles, [length, headSize])), shape);
      return ops.attention(keep(state), { ...shape, sequenceLength: length }).output;
    });

    let ops = await open();
    // What an earlier sequence left in a block must not show.
    const cache = ops.allocate(6 * ops.cacheBlockFloats(shape)).fill(Number.NaN);
    const attend = (segments) => {
      const asked = segments.flatMap(
        ({ start, rows, tokens }) => tokens ?? Array.from({ length: rows }, (_, row) => start + row),
      );
      const rowsOf = (values, width) => {
        const rows = new Float32Array(asked.length * width);
        for (const [row, token] of asked.entries())
          rows.set(values.subarray(token * width, (token + 1) * width), row * width);
        return rows;
      };
      const output = rowsOf(expected, outWidth).fill(0);
      ops.attention(segments, angles && rowsOf(angles, headSize))(
        { heads: shape, queryKeyNorm: gains },
        cache,
        rowsOf(qkv, inWidth),
        output,
      );
      return output;
    };
    const whole = attend([{ rows: length, start: 0, blocks: [4, 0, 2] }]);
    expect(relativeError(whole, expected)).toBeLessThan(type === "fp32" ? 1e-5 : 3e-3);
    ops = await open(1);
    for (
      let start = 0, rows = 1;
      start < length;
      start += rows, rows = Math.min(((rows * 5) % 13) + 1, length - start)
    ) {
      const beside = { rows: 1, start: length - 1, blocks: [4, 0, 2] };
      const both = attend([beside, { rows, start, blocks: [1, 5, 3] }]);
      expect(both.subarray(outWidth)).toEqual(whole.subarray(start * outWidth, (start + rows) * outWidth));
      expect(both.subarray(0, outWidth)).toEqual(whole.subarray(-outWidth));
    }

    // A chain that goes wrong at its third token, and then the true tokens for two of its places, as alternatives.
    const [start, blocks] = [length - 5, [1, 5, 3]];
    const rowOf = (values, row) => values.subarray(row * outWidth, (row + 1) * outWidth);
    const [tokens, positions] = [
      [0, 1, -7, -6, 2, 1],
      [0, 1, 2, 3, 2, 1],
    ].map((list) => list.map((at) => start + at));
    const branched = attend([{ rows: 6, start, blocks, tokens, positions }]);
    for (const row of [0, 1, 4, 5]) expect(rowOf(branched, row)).toEqual(rowOf(whole, tokens[row]));
    const placeOf = (slot) => 32 * blocks[slot >> 5] + (slot % 32);
    ops.copyCached(shape, cache, placeOf(start + 4), placeOf(start + 2));
    expect(attend([{ rows: 1, start: start + 3, blocks }])).toEqual(rowOf(whole, start + 3));

    qkv.fill(Number.NaN, -inWidth);
    expect(attend([{ rows: length, start: 0, blocks: [4, 0, 2] }]).subarray(0, -outWidth)).toEqual(
      whole.subarray(0, -outWidth),
    );
  });
});

test.each(decodersUnderTest.filter(({ label }) => /native.*fp32/.test(label)))(
  "$label samples as the plain loops do",
  async ({ open }) => {
    const ops = await open(1);
    const draws = fc.record({
      count: fc.oneof(fc.integer({ min: 1, max: 40 }), fc.integer({ min: 1000, max: 3000 })),
      spread: fc.constantFrom(0, 0.1, 3, 40),
      temperature: fc.constantFrom(0, 1e-6, 0.3, 1, 50),
      floored: fc.boolean(),
      position: fc.nat(),
    });
    fc.assert(
      fc.property(draws, ({ count, spread, temperature, floored, position }) => {
        const logits = normal(`logits ${position}`, count, spread).map((logit) => logit - 100);
        const args = [logits, temperature, floored ? logits[0] : Number.NEGATIVE_INFINITY];
        const key = randomKey(position);
        expect(ops.draw(...args, key, position)).toBe(hostSampling.draw(...args, key, position));
        const ids = Int32Array.from(logits, (_, place) => 3 * place + 1);
        const scattered = new Float32Array(3 * count).fill(-1e30);
        for (const [place, id] of ids.entries()) scattered[id] = logits[place];
        const wide = hostSampling.draw(scattered, ...args.slice(1), key, position);
        for (const { draw } of [ops, hostSampling]) expect(ids[draw(...args, key, position, ids)]).toBe(wide);
        if (temperature > 0) expect(ops.logSumExp(...args)).toBeCloseTo(hostSampling.logSumExp(...args), 5);
      }),
      { seed: 1, numRuns: 300 },
    );
  },
);

test("rotation keeps an outlier from spoiling its block", async () => {
  const ops = await openNativeDecoding("int8", {});
  const [weights, input] = [normal("weights", 64 * 64), normal("input", 64)];
  for (let row = 0; row < 64; row++) weights[row * 64] = 0;
  const matrix = packed(ops, { outputs: 64, inputs: 64 }, weights);
  const [plain, beside] = [new Float32Array(64), new Float32Array(64)];
  matrix.project(input, plain, {});
  matrix.project(input.with(0, 100), beside, {});
  expect(relativeError(beside, plain)).toBeLessThan(0.1);
});

test("a wrong call throws", async () => {
  const ops = await openNativeDecoding("int8", {});
  const floats = (length) => new Float32Array(length);
  const matrix = ops.matrix({ outputs: 5, inputs: 4, type: "int8" });
  const heads = { heads: 1, kvHeads: 1, headSize: 2 };
  const cache = floats(2 * ops.cacheBlockFloats(heads));
  const attend = (segment, rows = 1, angles = undefined) =>
    ops.attention([segment], angles)({ heads }, cache, floats(6 * rows), floats(2 * rows));
  const calls = [
    () => ops.matrix({ outputs: 5, inputs: 4, type: "int8", gated: true }),
    () => matrix.setRows(4, floats(8)),
    () => matrix.setRows(0, floats(7)),
    () => matrix.lookUp(Int32Array.of(5), floats(4)),
    () => matrix.project(floats(8), floats(5), {}),
    () => matrix.project(floats(4), floats(5), { bias: floats(4) }),
    () => attend({ rows: 1, start: 0, blocks: [2] }),
    () => attend({ rows: 1, start: 32, blocks: [0] }),
    () => attend({ rows: 1, start: -1, blocks: [0] }),
    () => attend({ rows: 0, start: 1, blocks: [0] }, 0),
    () => attend({ rows: 2, start: 0, blocks: [0] }),
    () => attend({ rows: 1, start: 0, blocks: [0] }, 1, floats(1)),
    () => attend({ rows: 1, start: 0, positions: [1], blocks: [0] }),
    () => ops.draw(floats(2), 1, 0, [0, 0], 0, Int32Array.of(1)),
    () => ops.draw(floats(0), 1, 0, [0, 0], 0),
  ];
  for (const call of calls) expect(call, String(call)).toThrow(TypeError);
});
