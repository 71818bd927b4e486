import { describe, expect, test } from "vitest";
import { backendsUnderTest } from "./backends.js";

const NATIVE = backendsUnderTest.find(({ name }) => name === "native");

describe.each(backendsUnderTest.filter((one) => one.name !== "native" || one === NATIVE))("on $name", (backend) => {
  test.skipIf(backend.skip)("combine overwrites, adds to and scales regions, and refuses misfits", async () => {
    const ops = await backend.open("fp32");
    const before = ops.liveTensors;
    const matrix = ops.variable([3, 3]);
    const source = ops.tensor(Float32Array.of(1, 2, 3, 4, 5, 6), [2, 3]);
    const corner = { tensor: matrix, first: 1, count: 2, rows: { first: 1, count: 2 } };
    const after = (combinations, factor) => {
      ops.combine(combinations, factor);
      return [...ops.read(matrix)];
    };
    ops.assign(matrix, Float32Array.of(Number.NaN, 7, 7, 7, Number.POSITIVE_INFINITY, 7, 7, 7, 7));

    const cleared = { target: { tensor: matrix, first: 0, count: 1 } };
    const pasted = { target: corner, source: { tensor: source, first: 1, count: 4 } };
    expect(after([cleared, pasted], 0)).toEqual([0, 7, 7, 7, 2, 3, 7, 4, 5]);
    const columns = { tensor: source, first: 0, count: 2, rows: { first: 0, count: 2 } };
    const start = { tensor: matrix, first: 0, count: 4 };
    expect(after([{ target: start, source: columns }], 1)).toEqual([1, 9, 11, 12, 2, 3, 7, 4, 5]);
    expect(after([{ target: corner }, { target: { ...start, count: 0 } }], 2)).toEqual([1, 9, 11, 12, 4, 6, 7, 8, 10]);
    expect(after([{ target: corner, source: columns }], 0.5)).toEqual([1, 9, 11, 12, 3, 5, 7, 8, 10]);

    expect(() => after([{ target: { ...corner, first: 2 } }], 0)).toThrow(/outside its tensor/);
    expect(() => after([{ ...cleared, source: columns }], 0)).toThrow(/expected 1 numbers, not 4/);
    for (const tensor of [matrix, source]) tensor.dispose();
    expect(ops.liveTensors).toBe(before);
  });
});
