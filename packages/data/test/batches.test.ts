import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { evaluationBatches, Sampler } from "../src/index.js";
import { countingStream, SEEDED } from "./helpers.js";

const range = (length, from = 0) => Array.from({ length }, (_, at) => from + at);
const ascending = (values) => [...values].sort((a, b) => a - b);
/** With one-token samples of a counting stream, the inputs are the samples' ids. */
const samplerOf = (samples, seed) => new Sampler(countingStream(samples + 1), { sequenceLength: 1, seed });

describe("Sampler", () => {
  test("every epoch holds each window once, with the targets one token on", () => {
    const sizes = [fc.integer({ min: 1, max: 80 }), fc.integer({ min: 1, max: 5 })];
    fc.assert(
      fc.property(...sizes, fc.nat(4), fc.integer(), fc.nat(1000), (samples, sequenceLength, spare, seed, epoch) => {
        const stream = countingStream(samples * sequenceLength + 1 + (spare % sequenceLength));
        const sampler = new Sampler(stream, { sequenceLength, seed });
        const batch = sampler.batch(epoch * samples, samples);
        expect(sampler.samplesPerEpoch).toBe(samples);
        expect(batch).toMatchObject({ sequences: samples, sequenceLength });
        expect(ascending(batch.inputs)).toEqual(range(samples * sequenceLength));
        expect(batch.targets).toEqual(batch.inputs.map((id) => id + 1));
      }),
      SEEDED,
    );
  });

  test("resuming inside a later epoch gives the samples of an unbroken run", () => {
    const steps = (sampler, first, last) =>
      range(last - first + 1, first).flatMap((step) => [...sampler.batch(2 * (step - 1), 2).inputs]);
    const unbroken = steps(samplerOf(10, 5), 1, 15);
    expect(steps(samplerOf(10, 5), 8, 15)).toEqual(unbroken.slice(14));
    expect([...samplerOf(10, 5).batch(3, 27).inputs]).toEqual(unbroken.slice(3));
  });

  test("the order is fixed, since saved runs depend on it", () => {
    expect(samplerOf(10, 5).batch(0, 20).inputs.join(" ")).toMatchInlineSnapshot(
      `"4 2 0 5 3 9 7 6 8 1 1 6 2 7 3 4 9 0 8 5"`,
    );
  });

  test("each seed and epoch has its own order", () => {
    const orders = [1, 2, 2 ** 32 + 1].flatMap((seed) => [0, 50].map((first) => samplerOf(50, seed).batch(first, 50)));
    expect(new Set(orders.map(({ inputs }) => inputs.join())).size).toBe(6);
  });

  test("all the orders of a small dataset are about equally likely", () => {
    const counts = new Map();
    const sampler = samplerOf(3, 1);
    for (const epoch of range(1200)) {
      const order = sampler.batch(3 * epoch, 3).inputs.join();
      counts.set(order, (counts.get(order) ?? 0) + 1);
    }
    expect(counts.size).toBe(6);
    for (const count of counts.values()) expect(Math.abs(count - 200)).toBeLessThan(50);
  });

  test("draws from all over a trillion samples", () => {
    const starts = [];
    const read = (start, count) => {
      starts.push(start);
      return new Int32Array(count);
    };
    new Sampler({ length: 1e12 + 1, read }, { sequenceLength: 1, seed: 1 }).batch(5e12, 200);
    expect(ascending(new Set(starts.map((start) => Math.floor(start / 1e11))))).toEqual(range(10));
  });

  test("refuses a stream shorter than a sample, and numbers that make no sense", () => {
    expect(() => new Sampler(countingStream(8), { sequenceLength: 8, seed: 1 })).toThrow(/8 tokens.*takes 9/);
    expect(() => new Sampler(countingStream(8), { sequenceLength: 0, seed: 1 })).toThrow(/`seqLength`/);
    expect(() => samplerOf(8, 1).batch(-1, 2)).toThrow(/firstSample/);
  });
});

describe("evaluationBatches", () => {
  test("scores every token but the first once, in order", () => {
    const size = fc.integer({ min: 1, max: 9 });
    fc.assert(
      fc.property(fc.nat(60), size, size, (length, sequenceLength, batchSize) => {
        const batches = [...evaluationBatches(countingStream(length), { sequenceLength, batchSize })];
        expect(batches.flatMap(({ targets }) => [...targets])).toEqual(range(length - 1, 1));
        expect(batches.flatMap(({ inputs }) => [...inputs])).toEqual(range(length - 1));
      }),
      SEEDED,
    );
  });

  test("puts the short window in a batch of its own, and can be read again", () => {
    const batches = evaluationBatches(countingStream(15), { sequenceLength: 4, batchSize: 2 });
    const shapes = () => [...batches].map(({ sequences, sequenceLength }) => `${sequences}x${sequenceLength}`);
    expect(shapes()).toEqual(["2x4", "1x4", "1x2"]);
    expect(shapes()).toHaveLength(3);
  });
});
