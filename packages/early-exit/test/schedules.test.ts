import { describe, expect, test } from "vitest";
import { resolveExitConfig } from "../src/config.js";
import { keepChance, layerScales, skipChance } from "../src/layer-drop.js";
import { lossWeights } from "../src/loss-weights.js";

const weightsAt = (settings, depth, updates, totalSteps = 100) =>
  Object.fromEntries(lossWeights(resolveExitConfig(settings, depth), depth, { updates, totalSteps }));

describe("settings", () => {
  test("default exits follow the depth", () => {
    expect(resolveExitConfig({}, 6)).toMatchObject({ layers: [2, 4], head: "norm", lossWeights: [0.25, 0.5] });
    expect([1, 2, 3, 12].map((depth) => resolveExitConfig({}, depth).layers)).toEqual([[], [1], [1, 2], [4, 8]]);
    expect(resolveExitConfig({ layerSkip: {} }, 4)).toMatchObject({ layers: [1, 2, 3], head: "shared" });
  });

  test.each([{}, { layerSkip: {} }, { head: "embedding" }])("resolving %j twice changes nothing", (settings) => {
    expect(resolveExitConfig(resolveExitConfig(settings, 6), 6)).toEqual(resolveExitConfig(settings, 6));
  });

  test.each([
    [{ layers: [7] }, /layer 7 is past the last layer: the model has 6/],
    [{ layers: [6] }, /which is the full model/],
    [{ layers: [2, 2] }, /rising order and once each/],
    [{ lossWeights: [1] }, /`exits.lossWeights` needs one number for each exit \(2,4\), but has 1/],
    [{ head: "norm", norm: false }, /mlp and block/],
    [{ head: "shared", tied: false }, /exits.tied/],
    [{ initialLossWeights: [1, 1] }, /exits.weightSteps/],
    [{ layerSkip: {}, weightSteps: 5 }, /LayerSkip sets the loss weights/],
  ])("refuses %j", (settings, message) => {
    expect(() => resolveExitConfig(settings, 6)).toThrow(message);
  });
});

describe("loss weights", () => {
  test("warm up from zero, and then stay", () => {
    const settings = { layers: [1], lossWeights: [0.8], weightSteps: 4 };
    expect([0, 1, 4, 9].map((updates) => weightsAt(settings, 2, updates))).toEqual(
      [0, 0.2, 0.8, 0.8].map((weight) => ({ 1: weight, 2: 1 })),
    );
  });

  test("the rotational curriculum moves one layer deeper each step", () => {
    const layersAt = (updates) => Object.keys(weightsAt({ layerSkip: { stride: 3 } }, 6, updates)).join();
    expect([0, 1, 2, 3].map(layersAt)).toEqual(["1,4,6", "2,5,6", "3,6", "1,4,6"]);
  });

  test("the gradual curriculum adds layers from the top, and has all at half time", () => {
    const layersAt = (updates) =>
      Object.keys(weightsAt({ layerSkip: { curriculum: "gradual" } }, 4, updates, 80)).join();
    expect([0, 19, 20, 30, 39, 40].map(layersAt)).toEqual(["4", "4", "3,4", "2,3,4", "2,3,4", "1,2,3,4"]);
  });

  test.each([
    ["uniform", [0.5, 0.5, 1]],
    ["linear", [0.5, 1, 3]],
    ["sum", [0.5, 1.5, 6]],
    ["sqrt", [0.5, Math.SQRT1_2, Math.sqrt(3)]],
    ["inverse", [0.5, 0.25, 1 / 3]],
    ["inverse-sqrt", [0.5, 0.5 * Math.SQRT1_2, 1 / Math.sqrt(3)]],
  ])("LayerSkip's %s weights add up to 1", (weighting, raw) => {
    const weights = weightsAt({ layerSkip: { curriculum: "none", weighting, exitScale: 0.5 } }, 3, 0);
    expect(Object.values(weights)).toEqual(raw.map((one) => expect.closeTo(one / (raw[0] + raw[1] + raw[2]), 12)));
  });
});

describe("dropping layers", () => {
  const position = { seed: 0, step: 1, firstSequence: 0, sequences: 4, totalSteps: 11 };

  test("LayerSkip's chance rises with depth and time", () => {
    const { layerSkip } = resolveExitConfig({ layerSkip: { dropRate: 0.2 } }, 5);
    const chance = (layer, updates) => skipChance(layerSkip, layer, 5, { updates, totalSteps: 11 });
    const half = 0.2 * (Math.SQRT2 - 1);
    expect([chance(1, 10), chance(3, 10), chance(5, 10), chance(5, 5), chance(5, 0)]).toEqual(
      [0, half, 0.2, half, 0].map((value) => expect.closeTo(value, 12)),
    );
  });

  test("LayerSkip draws for each sequence, and does not rescale", () => {
    const config = resolveExitConfig({ layerSkip: { dropRate: 0.2, dropSchedule: "constant" } }, 5);
    const scales = layerScales(config, { layer: 5, depth: 5 }, { ...position, sequences: 10_000 });
    expect(new Set(scales)).toEqual(new Set([0, 1]));
    expect(Math.abs(scales.filter((scale) => scale === 0).length - 2000)).toBeLessThan(4 * 40);
  });

  test("progressive layer drop follows DeepSpeed's curve, and keeps a branch's mean", () => {
    const config = resolveExitConfig({ progressiveLayerDrop: {} }, 4);
    expect(keepChance(config.progressiveLayerDrop, 4, 4, 1000)).toBeCloseTo(0.684, 3);
    expect(keepChance(config.progressiveLayerDrop, 2, 4, 1000)).toBeCloseTo(0.842, 3);
    const draws = Array.from({ length: 4000 }, (_, at) =>
      layerScales(config, { layer: 4, depth: 4 }, { ...position, step: 1e5 + at }),
    );
    expect(new Set(draws.map((scales) => scales.join()))).toEqual(new Set(["0,0,0,0", "2,2,2,2"]));
    expect(Math.abs(draws.filter(([scale]) => scale === 0).length - 2000)).toBeLessThan(4 * 32);
  });
});
