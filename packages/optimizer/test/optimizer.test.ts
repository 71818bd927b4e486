import { openBackend } from "@offramp/kernels";
import { describe, expect, test } from "vitest";
import { resolveOptimizerConfig } from "../src/config.js";
import { LossScale, Optimizer, optimizerSettingsSchema } from "../src/index.js";
import { learningRate } from "../src/schedule.js";

const configWith = (settings) => optimizerSettingsSchema.parse({ lr: 1, warmupSteps: 0, ...settings });
const ops = await openBackend();

function setUp(settings) {
  const parameters = ["matrix", "table", "vector"].map((role) => {
    const value = ops.variable(role === "vector" ? [2] : [1, 2]);
    ops.assign(value, Float32Array.of(1, 1));
    return { name: role, role, shape: value.shape, rowBlocks: [1], value, gradient: undefined };
  });
  return {
    parameters,
    optimizer: new Optimizer(ops, parameters, configWith({ schedule: "constant", ...settings }), 10),
  };
}

test.each([
  ["cosine", [0.5, 1, 0.2 + 0.4 * (1 + Math.SQRT1_2), 0.6, 0.2 + 0.4 * (1 - Math.SQRT1_2), 0.2]],
  ["linear", [0.5, 1, 0.8, 0.6, 0.4, 0.2]],
  ["constant", [0.5, 1, 1, 1, 1, 1]],
  ["wsd", [0.5, 1, 1, 1, 0.6, 0.2]],
])("the %s schedule", (schedule, expected) => {
  const config = configWith({ schedule, warmupSteps: 2, finalLrRatio: 0.2, decayFraction: 1 / 3 });
  expect(expected.map((_, index) => learningRate(config, index + 1, 6))).toEqual(
    expected.map((rate) => expect.closeTo(rate, 12)),
  );
});

test("a loss scale halves once its credits are spent, doubles after a clean window, and stays at 1 or more", () => {
  const lossScale = new LossScale({ initial: 16, window: 3 });
  const scales = [..."X-XX---XXXXX"].map((step) => {
    lossScale.update(step === "X");
    return lossScale.state.scale;
  });
  expect(scales).toEqual([16, 16, 8, 4, 4, 4, 8, 8, 4, 2, 1, 1]);
});

describe.each(["adamw", "muon"])("%s", (kind) => {
  test("decays matrices and tables, but not vectors", () => {
    const { parameters, optimizer } = setUp({ kind, weightDecay: 0.25 });
    optimizer.step(1);
    expect(parameters.map(({ value }) => ops.read(value)[0])).toEqual([0.75, 0.75, 1]);
  });

  test.each([
    [1, 1 / 5],
    [0, 1],
    [6, 1],
  ])("with a limit of %d, a gradient of norm 5 is multiplied by %d", (clipNorm, factor) => {
    const { parameters, optimizer } = setUp({ kind, clipNorm, beta1: 0 });
    ops.assign(parameters[0].gradient, Float32Array.of(0, 4));
    ops.assign(parameters[2].gradient, Float32Array.of(3, 0));
    expect(optimizer.step(1)).toMatchObject({
      applied: true,
      gradientNorm: 5,
      gradientNorms: Float32Array.of(4, 0, 3),
    });
    expect(
      ops.read(
        optimizer.shards.find(({ parameter, buffer }) => parameter.name === "vector" && buffer === "mean").variable,
      )[0],
    ).toBeCloseTo(3 * factor, 5);
    expect(parameters.flatMap(({ gradient }) => [...ops.read(gradient)])).toEqual([0, 0, 0, 0, 0, 0]);
  });

  test.each([Number.NaN, Number.POSITIVE_INFINITY])("a gradient of %d changes nothing", (bad) => {
    const { parameters, optimizer } = setUp({ kind });
    ops.assign(parameters[1].gradient, Float32Array.of(bad, 1));
    expect(optimizer.step(1).applied).toBe(false);
    const all = (tensors) => new Set(tensors.flatMap((tensor) => [...ops.read(tensor)]));
    expect(all(parameters.map(({ value }) => value))).toEqual(new Set([1]));
    expect(
      all([
        ...optimizer.shards.flatMap(({ buffer, variable }) => (buffer ? [variable] : [])),
        ...parameters.map(({ gradient }) => gradient),
      ]),
    ).toEqual(new Set([0]));
  });
});

test("a config gets its defaults, and is refused without a rate or with a bad value", () => {
  expect(resolveOptimizerConfig({ lr: 0.1 })).toMatchObject({ lr: 0.1, kind: "muon", warmupSteps: 0 });
  expect(() => resolveOptimizerConfig({})).toThrow(/lr/);
  expect(() => resolveOptimizerConfig({ lr: 0.1, beta1: 2 })).toThrow(/beta1/);
});
