import { describe, expect, test } from "vitest";
import { openNativeBackend } from "../src/native/backend.js";
import { openReferenceBackend } from "../src/reference/backend.js";
import { relativeError } from "./closeness.js";
import { decodersUnderTest } from "./decoding-backends.js";
import { GREEDY, normal } from "./decoding-inputs.js";

const range = (count, first = 0) => Array.from({ length: count }, (_, at) => first + at);

/** About three times the largest error of rounding normal numbers to each type. */
const TOLERANCE = { fp32: 1e-5, bf16: 1e-2, int8: 4e-2, int6: 0.1, int5: 0.18, int4: 0.35 };

/** Gives `compute` ways to make tensors, reads its result, and checks that nothing else is left behind. */
function on(ops, compute) {
  const before = ops.liveTensors;
  const made = [];
  const keep = (owned) => made[made.push(owned) - 1];
  const rows = (values, width) => values && keep(ops.tensor(values, [values.length / width, width]));
  const weight = (values, shape = [values?.length]) => values && { value: keep(ops.tensor(values, shape)) };
  const result = compute({ ops, keep, rows, weight });
  const values = result && ops.read(keep(result));
  for (const owned of made) owned.dispose();
  expect(ops.liveTensors).toBe(before);
  return values;
}

/** Bit for bit where the backend promises that, and otherwise up to rounding in the weights' type. */
function expectAlike({ exactRows }, type, actual, expected) {
  if (exactRows) expect(actual).toEqual(expected);
  else expect(relativeError(actual, expected)).toBeLessThan(TOLERANCE[type]);
}

const oracle = (compute) => on(openReferenceBackend("fp32"), compute);

const normOf = (weight, kind, width) =>
  kind && {
    kind,
    epsilon: 1e-5,
    gain: weight(normal("gain", width)),
    bias: kind === "layer" ? weight(normal("shift", width)) : undefined,
  };

// Sizes fall on both sides of a vector, a panel, a block, a tile and a run of blocks.
const PROJECTIONS = [
  { rows: 5, inputs: 3, outputs: 7 },
  { rows: 9, inputs: 64, outputs: 32, residual: true },
  { rows: 3, inputs: 70, outputs: 49, norm: "layer", bias: true, activation: "gelu-tanh" },
  { rows: 19, inputs: 130, outputs: 42, norm: "rms", gated: true, activation: "silu" },
  { rows: 7, inputs: 33, outputs: 34, bias: true, gated: true, activation: "gelu", residual: true },
  { rows: 2, inputs: 841, outputs: 17, norm: "layer", scaled: true, activation: "relu" },
];

const ATTENTIONS = [
  { heads: 2, kvHeads: 2, headSize: 5, length: 33 },
  { heads: 6, kvHeads: 2, headSize: 6, length: 13, rotated: 6, normed: "each" },
  { heads: 7, kvHeads: 1, headSize: 82, length: 70, rotated: 82 },
  { heads: 4, kvHeads: 2, headSize: 7, length: 13, rotated: 4, normed: "across", scale: 0.2, window: 1 },
  { heads: 2, kvHeads: 1, headSize: 6, length: 90, rotated: 6, window: 4 },
  { heads: 2, kvHeads: 2, headSize: 66, length: 90, window: 41 },
];

function packed(ops, spec, weights) {
  const matrix = ops.matrix(spec);
  // Out of order, and split inside a panel.
  matrix.setRows(3, weights.subarray(3 * spec.inputs));
  matrix.setRows(0, weights.subarray(0, 3 * spec.inputs));
  return matrix;
}

/** One sequence's packed rows, what the training ops make of them, and a way to feed them to a cache. */
function attentionCase(shape, visible) {
  const { heads, kvHeads, headSize, length, rotated, normed, scale, window } = shape;
  const [inWidth, outWidth] = [(heads + 2 * kvHeads) * headSize, heads * headSize];
  const qkv = normal("qkv", length * inWidth);
  const angles = rotated && normal("angles", length * rotated, 0.7);
  const gainsOf = (weight) => {
    const gain = (name, count) => weight(normal(name, headSize * (normed === "across" ? count : 1)));
    return normed && { query: gain("query", heads), key: gain("key", kvHeads), epsilon: 1e-6 };
  };
  const expected = oracle(({ ops, keep, rows, weight }) => {
    let state = rows(qkv, inWidth);
    if (normed) state = ops.queryKeyNorm(state, gainsOf(weight), shape);
    if (angles) state = ops.rotary(state, rows(angles, rotated), shape);
    return ops.attention(keep(state), { ...shape, sequenceLength: length, visible }).output;
  });
  /** A segment's `tokens` say which rows of the sequence it has, and -1 is a row of NaN. */
  const attend = (ops, cache, segments) => {
    const asked = segments.flatMap(({ start, rows, tokens }) => tokens ?? range(rows, start));
    const pick = (values, width) => {
      const picked = values && new Float32Array(asked.length * width).fill(Number.NaN);
      for (const [at, token] of asked.entries())
        if (token >= 0) picked?.set(values.subarray(token * width, (token + 1) * width), at * width);
      return picked;
    };
    const made = [];
    const tensor = (values, ...shape) => values && made[made.push(ops.tensor(values, shape)) - 1];
    const layer = {
      heads: shape,
      scale,
      window,
      queryKeyNorm: gainsOf((values) => ({ value: tensor(values, values.length) })),
    };
    const consumed = ops.tensor(pick(qkv, inWidth), [asked.length, inWidth]);
    const plan = ops.planAttention(segments);
    const output = plan.attend(consumed, cache, layer, tensor(pick(angles, rotated), asked.length, rotated));
    const values = ops.read(output);
    for (const each of [...made, output, plan]) each.dispose();
    return values;
  };
  const rowsOf = (values, first, count = 1) => values.subarray(first * outWidth, (first + count) * outWidth);
  return { expected, attend, rowsOf };
}

/** Each is worked out once, for all the decoders. */
const attentionCases = new Map(ATTENTIONS.map((shape) => [shape, attentionCase(shape)]));

describe.each(decodersUnderTest)("$label", ({ open, type, skip, label }) => {
  const kvType = { fp32: "fp32", int4: "int8" }[type] ?? "fp16";
  // The torch backend caches and attends in bf16, which has three bits fewer than the others' fp16.
  const attentionTolerance = { fp32: 1e-5, fp16: label.startsWith("torch") ? 2e-2 : 3e-3, int8: TOLERANCE.int8 }[
    kvType
  ];

  test.skipIf(skip).each(PROJECTIONS)("projects %j, each row as if alone", async (shape) => {
    const { rows: count, inputs, outputs, gated = false, activation } = shape;
    const width = gated ? outputs / 2 : outputs;
    const [weights, input] = [normal("weights", outputs * inputs, inputs ** -0.5), normal("input", count * inputs)];
    const residual = shape.residual && normal("earlier", count * width);
    const bias = shape.bias && normal("bias", outputs);
    const expected = oracle(({ ops, keep, rows, weight }) => {
      let state = rows(input, inputs);
      if (shape.norm) state = keep(ops.norm(state, normOf(weight, shape.norm, inputs)));
      state = keep(ops.linear(state, { weight: weight(weights, [outputs, inputs]), bias: weight(bias) }));
      if (activation) state = ops.activation(state, { kind: activation, gated });
      return residual ? ops.add(state, rows(residual, width)) : state;
    });

    const inputScales = shape.scaled && normal("scales", inputs, 0.2).map(Math.exp);
    const project = (backend, step) =>
      on(backend, ({ ops, keep, rows, weight }) => {
        const matrix = keep(packed(ops, { type, outputs, inputs, gated, inputScales }, weights));
        const fusion = { norm: normOf(weight, shape.norm, inputs), bias: weight(bias), activation };
        const results = range(count / step).flatMap((at) => {
          const part = (values, length) => rows(values?.subarray(at * step * length, (at + 1) * step * length), length);
          const tensor = keep(matrix.project(part(input, inputs), { ...fusion, residual: part(residual, width) }));
          return range(step).map((row) => ({ tensor, row }));
        });
        return ops.stackRows(results, width);
      });
    const together = project(await open(), count);
    expect(relativeError(together, expected)).toBeLessThan(TOLERANCE[type]);
    const single = await open(1);
    expectAlike(single, type, project(single, 1), together);
  });

  test.skipIf(skip).each(type.startsWith("int") ? [] : [1, 5])(
    "tells apart logits near -100, in %i rows",
    async (count) => {
      // Every number here is exact in bf16, and so is every product.
      const [outputs, inputs] = [70, 96];
      const weights = normal("output", outputs * inputs).map((value, at) =>
        at % inputs ? Math.round(8 * value) / 64 : -100,
      );
      const input = normal("state", count * inputs).map((value, at) => (at % inputs ? Math.round(8 * value) / 8 : 1));
      const logits = on(await open(), ({ ops, keep, rows }) =>
        keep(packed(ops, { type, outputs, inputs }, weights)).project(rows(input, inputs), { areLogits: true }),
      );
      const expected = oracle(({ ops, rows, weight }) =>
        ops.linear(rows(input, inputs), { weight: weight(weights, [outputs, inputs]) }),
      );
      expect(relativeError(logits, expected)).toBeLessThan(2 ** -16);
    },
  );

  test.skipIf(skip)("looks rows up as they were set, and lets a NaN show", async () => {
    const [ops, inputs, ids] = [await open(), 70, Int32Array.of(40, 0, 17, 17, 5)];
    const weights = normal("table", 41 * inputs).fill(0, 5 * inputs, 6 * inputs);
    const inputScales = normal("scales", inputs, 0.2).map(Math.exp);
    const table = packed(ops, { type, outputs: 41, inputs, inputScales }, weights);
    const expected = [...ids].flatMap((id) => [...weights.subarray(id * inputs, (id + 1) * inputs)]);
    expect(
      relativeError(
        on(ops, () => table.lookUp(ids)),
        expected,
      ),
    ).toBeLessThan(TOLERANCE[type]);

    const input = new Float32Array(3 * inputs).with(inputs + 66, Number.NaN);
    const products = on(ops, ({ rows }) => table.project(rows(input, inputs), {}));
    expect([0, 1, 2].map((row) => Math.abs(products[row * 41]))).toEqual([0, Number.NaN, 0]);
  });

  test.skipIf(skip).each(ATTENTIONS)("attends %j, however the rows are split and batched", async (shape) => {
    const { length, window = Number.POSITIVE_INFINITY } = shape;
    const { expected, attend, rowsOf } = attentionCases.get(shape);
    const [ops, single] = [await open(), await open(1)];
    const before = ops.liveTensors;
    const cache = ops.cache(shape, 6, kvType);
    // What an earlier sequence left in a block must not show.
    attend(
      ops,
      cache,
      range(6).map((block) => ({ rows: 32, start: 0, blocks: [block], tokens: Array(32).fill(-1) })),
    );
    const whole = attend(ops, cache, [{ rows: length, start: 0, blocks: [4, 0, 2] }]);
    expect(relativeError(whole, expected)).toBeLessThan(attentionTolerance);

    // The blocks below the window have been given away.
    const blocksFrom = (position) => [1, 5, 3].map((block, at) => (32 * at + 31 <= position - window ? -1 : block));
    for (
      let start = 0, rows = 1;
      start < length;
      start += rows, rows = Math.min(((rows * 5) % 13) + 1, length - start)
    ) {
      const beside = { rows: 1, start: length - 1, blocks: [4, 0, 2] };
      const both = attend(single, cache, [beside, { rows, start, blocks: blocksFrom(start) }]);
      expectAlike(ops, type, rowsOf(both, 1, rows), rowsOf(whole, start, rows));
      expectAlike(ops, type, rowsOf(both, 0), rowsOf(whole, length - 1));
    }

    // A chain that goes wrong at its third token, and then the true tokens for two of its places, as alternatives.
    const start = length - 5;
    const blocks = blocksFrom(start);
    const [tokens, positions] = [
      [0, 1, -7, -6, 2, 1],
      [0, 1, 2, 3, 2, 1],
    ].map((list) => list.map((at) => start + at));
    const branched = attend(single, cache, [{ rows: 6, start, blocks, tokens, positions }]);
    for (const row of [0, 1, 4, 5]) expectAlike(ops, type, rowsOf(branched, row), rowsOf(whole, tokens[row]));
    const placeOf = (slot) => 32 * blocks[slot >> 5] + (slot % 32);
    cache.copy(placeOf(start + 4), placeOf(start + 2));
    expectAlike(ops, type, attend(single, cache, [{ rows: 1, start: start + 3, blocks }]), rowsOf(whole, start + 3));

    // A NaN never reaches another sequence.
    const apart = attend(ops, cache, [
      { rows: 2, start: 0, blocks: [1], tokens: [-1, -1] },
      { rows: 1, start: length - 1, blocks: [4, 0, 2] },
    ]);
    expectAlike(ops, type, rowsOf(apart, 2), rowsOf(whole, length - 1));
    // With exact rows it reaches just those that see it. A mask only gives it a weight of 0.
    for (const at of ops.exactRows ? [2, length - 1] : []) {
      const spoilt = attend(ops, cache, [
        { rows: length, start: 0, blocks: [4, 0, 2], tokens: range(length).with(at, -1) },
      ]);
      for (const row of range(length)) {
        if (row >= at && row < at + window) expect(rowsOf(spoilt, row)[0]).toBeNaN();
        else expect(rowsOf(spoilt, row)).toEqual(rowsOf(whole, row));
      }
    }
    cache.dispose();
    expect(ops.liveTensors).toBe(before);
  });

  test.skipIf(skip).each([undefined, 5])("reads a padded prompt both ways, with the window %s", async (window) => {
    const [shape, real] = [{ heads: 2, kvHeads: 1, headSize: 6, length: 45, window }, 40];
    const { expected, attend, rowsOf } = attentionCase(shape, Int32Array.from(range(45).flatMap(() => [0, real])));
    const ops = await open();
    const cache = ops.cache(shape, 2, kvType);
    const read = (rows, blocks) =>
      attend(ops, cache, [{ rows, start: 0, blocks, positions: Array(rows).fill(real - 1) }]);
    const padded = read(45, [window ? -1 : 1, 0]);
    expect(relativeError(rowsOf(padded, 0, real), rowsOf(expected, 0, real))).toBeLessThan(attentionTolerance);
    expect(padded.every(Number.isFinite)).toBe(true);
    expectAlike(ops, type, read(real, [0, 1]), rowsOf(padded, 0, real));
    cache.dispose();
  });
});

test("rotation keeps an outlier from spoiling its block", async () => {
  const ops = await openNativeBackend({ precision: "fp32" });
  const [weights, input] = [normal("weights", 64 * 64), normal("input", 64)];
  for (let row = 0; row < 64; row++) weights[row * 64] = 0;
  const matrix = packed(ops, { type: "int8", outputs: 64, inputs: 64 }, weights);
  const project = (values) => on(ops, ({ rows }) => matrix.project(rows(values, 64), {}));
  expect(relativeError(project(input.with(0, 100)), project(input))).toBeLessThan(0.1);
});

test("a wrong call throws", async () => {
  const ops = await openNativeBackend({ precision: "fp32" });
  const floats = (length) => new Float32Array(length);
  const zeros = (...shape) => ops.variable(shape);
  const matrix = ops.matrix({ outputs: 5, inputs: 4, type: "int8" });
  const heads = { heads: 1, kvHeads: 1, headSize: 2 };
  const cache = ops.cache(heads, 2, "fp16");
  const attend = (segment, { rows = 1, angles, ...layer } = {}) =>
    ops.planAttention([segment]).attend(zeros(rows, 6), cache, { heads, ...layer }, angles);
  const first = { rows: 1, start: 0, blocks: [0] };
  const sampling = { ...GREEDY, temperature: 1 };
  const calls = [
    () => ops.matrix({ outputs: 5, inputs: 4, type: "int8", gated: true }),
    () => matrix.setRows(4, floats(8)),
    () => matrix.setRows(0, floats(7)),
    () => matrix.lookUp(Int32Array.of(5)),
    () => matrix.project(zeros(2, 5), {}),
    () => matrix.project(zeros(2, 4), { residual: zeros(1, 5) }),
    () => matrix.project(zeros(1, 4), { bias: { value: zeros(4) } }),
    () => attend({ ...first, blocks: [2] }),
    () => attend({ ...first, start: 32 }),
    () => attend({ ...first, start: -1 }),
    () => attend({ rows: 1, start: 32, blocks: [-1, 0] }, { window: 2 }),
    () => attend({ ...first, rows: 0, start: 1 }, { rows: 0 }),
    () => attend({ ...first, rows: 2 }),
    () => attend(first, { angles: zeros(1, 1) }),
    () => attend(first, { angles: zeros(1, 4) }),
    () => attend(first, { window: 0 }),
    () => attend(first, { scale: 0 }),
    () => attend({ ...first, positions: [1] }),
    () => attend({ ...first, positions: [-1] }),
    () => ops.logits(zeros(1, 2), [{}, {}]),
    () => ops.logits(zeros(1, 2), [{ sampling }], { ids: Int32Array.of(1) })[0].draws(),
    () => ops.logits(zeros(1, 0), [{ sampling }])[0].draws(),
  ];
  for (const call of calls) expect(call, String(call)).toThrow(TypeError);
  expect(() => ops.cache(heads, 2 ** 40, "fp16")).toThrow(RangeError);
  expect(() => openReferenceBackend("fp32").matrix({ outputs: 1, inputs: 1, type: "int8" })).toThrow(
    /need the native backend.*`weightType`/,
  );
});

describe("a chain", async () => {
  const ops = await openNativeBackend({ precision: "fp32", threads: 2 });
  const layer = { heads: { heads: 2, kvHeads: 1, headSize: 6 }, window: 40 };
  const vector = (name, length) => ({ value: ops.tensor(normal(name, length), [length]) });
  const matrix = (outputs, inputs, more) => {
    const made = ops.matrix({ type: "int8", outputs, inputs, ...more });
    const values = normal(`${outputs}`, outputs * inputs, 0.2);
    for (let row = 0; row < outputs; row++) made.setRows(row, values.subarray(row * inputs, (row + 1) * inputs));
    return made;
  };
  const norm = { kind: "layer", epsilon: 1e-5, gain: vector("gain", 20), bias: vector("shift", 20) };
  const bands = ["int6", "int4"].map((type) => ({ rows: 35, type }));
  const branches = [
    {
      expand: { matrix: matrix(24, 20), norm, bias: vector("qkv", 24) },
      attention: { cache: ops.cache(layer.heads, 1, "int8"), layer },
      contract: { matrix: matrix(20, 12), bias: vector("out", 20) },
    },
    {
      expand: { matrix: matrix(70, 20, { type: bands, gated: true }), norm, activation: "silu" },
      contract: { matrix: matrix(20, 35) },
    },
  ];
  const planOf = (rows, block = 0) => ops.planAttention([{ rows, start: 0, blocks: [block] }]);

  test.each([1, 19])("gives %i rows the bits of a call for each step", (count) => {
    const [plan, chain] = [planOf(count), ops.chain(branches)];
    const run = (advance) =>
      on(ops, ({ rows, keep }) => advance(rows(normal("x", count * 20), 20), rows(normal("a", count * 4), 4), keep));
    const stepwise = run((start, angles, keep) =>
      branches.reduce((state, { expand, attention, contract }) => {
        const expanded = keep(expand.matrix.project(state, expand));
        const mixed = attention ? keep(plan.attend(expanded, attention.cache, layer, angles)) : expanded;
        return keep(contract.matrix.project(mixed, { ...contract, residual: state }));
      }, start),
    );
    const chained = run((state, angles) => {
      for (const from of [0, 1]) chain.run(state, from, from + 1, plan, angles);
      return state;
    });
    expect(chained).toEqual(stepwise);
  });

  test("throws at a wrong call", () => {
    const [chain, zeros] = [ops.chain(branches), (...shape) => ops.variable(shape)];
    const calls = [
      () => chain.run(zeros(1, 21), 0, 2, planOf(1)),
      () => chain.run(zeros(1, 20), 0, 3, planOf(1)),
      () => chain.run(zeros(1, 20), 0, 2, planOf(2)),
      () => chain.run(zeros(1, 20), 0, 2, planOf(1, 1)),
      () => chain.run(zeros(1, 20), 0, 2, planOf(1), zeros(1, 8)),
    ];
    for (const call of calls) expect(call, String(call)).toThrow(TypeError);
  });
});
