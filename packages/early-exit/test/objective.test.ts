import { openBackend } from "@offramp/kernels";
import { resolveTransformerConfig } from "@offramp/transformer";
import { describe, expect, test, vi } from "vitest";
import { liveTensors, relativeError } from "../../kernels/test/closeness.js";
import { EarlyExitModel, Objective, resolveExitConfig } from "../src/index.js";

const SIZES = { arch: "llama", layers: 3, hidden: 16, heads: 2, ffn: 24, vocabSize: 23, maxPositions: 9 };
const LENGTH = 9;
const inputs = Int32Array.from({ length: 3 * LENGTH }, (_, index) => (index * 7) % 23);
// Sequences with 2, 9 and 0 scored tokens.
const targets = inputs.map((id, index) => (index < 2 || (index >= 9 && index < 18) ? (id + 3) % 23 : -1));
const ops = await openBackend();

function build(exitSettings, modelSettings = {}) {
  const exits = resolveExitConfig(exitSettings, SIZES.layers);
  const model = new EarlyExitModel(resolveTransformerConfig({ ...SIZES, ...modelSettings }), exits);
  model.initialise(ops, 1);
  for (const parameter of model.parameters) parameter.gradient = ops.variable(parameter.shape);
  return { model, objective: new Objective(model, exits, { seed: 5, totalSteps: 10 }) };
}

function accumulate({ model, objective }, microBatchSize, step) {
  let loss = 0;
  for (let first = 0; first < 3; first += microBatchSize) {
    const rows = [first * LENGTH, (first + microBatchSize) * LENGTH];
    const batch = { inputs: inputs.subarray(...rows), targets: targets.subarray(...rows), sequenceLength: LENGTH };
    const losses = objective.forward(ops, batch, { step, firstSequence: first, stepTokens: 11 })();
    loss += ops.read(losses.get(SIZES.layers)).reduce((sum, value) => sum + value, 0) / 11;
    for (const tensor of losses.values()) tensor.dispose();
  }
  return [[loss], ...model.parameters.map(({ gradient }) => ops.read(gradient))];
}

describe.each([
  ["block heads", { head: "block" }],
  ["LayerSkip", { layerSkip: { dropRate: 0.6, dropSchedule: "constant" } }],
  ["mlp heads under progressive layer drop", { head: "mlp", progressiveLayerDrop: { gamma: 10, floor: 0.2 } }],
])("%s, with dropout and unequal token counts", (_, exits) => {
  test.each([2, 3, 4, 5])("micro-batches give the loss and gradients of one batch, at step %i", async (step) => {
    const [whole, split] = [build(exits, { dropout: 0.3 }), build(exits, { dropout: 0.3 })];
    const before = await liveTensors();
    const expected = accumulate(whole, 3, step);
    for (const [index, values] of accumulate(split, 1, step).entries()) {
      expect(relativeError(values, expected[index])).toBeLessThan(1e-5);
    }
    expect(await liveTensors()).toBe(before);
  });
});

test("no head runs before the backward step", () => {
  const { objective } = build({ head: "block" });
  const [attention, crossEntropy] = [vi.spyOn(ops, "attention"), vi.spyOn(ops, "crossEntropy")];
  const counts = () => [attention.mock.calls.length, crossEntropy.mock.calls.length];
  const backward = objective.forward(
    ops,
    { inputs, targets, sequenceLength: LENGTH },
    { step: 1, firstSequence: 0, stepTokens: 11 },
  );
  expect(counts()).toEqual([3, 0]);
  backward();
  expect(counts()).toEqual([5, 3]);
  vi.restoreAllMocks();
});

test("a layer that is dropped for the whole step is not run, and gets no gradient", () => {
  const built = build({ layers: [], progressiveLayerDrop: { gamma: 100, floor: 1e-9 } });
  accumulate(built, 3, 2);
  const isZero = ({ gradient }) => ops.read(gradient).every((value) => value === 0);
  expect(built.model.parameters.filter(({ name }) => name.startsWith("layers.3.")).every(isZero)).toBe(true);
  expect(isZero(built.model.backbone.output)).toBe(false);
});

describe("heads that copy the backbone", () => {
  const scoresOf = (head, sourceOf) => {
    const { model } = build({ head });
    for (const parameter of model.exitParameters) {
      const source = model.parameters.find(({ name }) => name === sourceOf(parameter.name));
      parameter.set(ops, ops.read(source.value));
    }
    return model.score(ops, { inputs, targets, sequenceLength: LENGTH }).map(({ losses }) => losses);
  };
  const copying = (layerOf) => (name) =>
    name.replace(/^exits\.\d\.norm/, "norm").replace(/^exits\.(\d)/, (_, layer) => `layers.${layerOf(layer)}`);

  test("an mlp head with its layer's MLP equals the shared head", () => {
    expect(
      scoresOf(
        "mlp",
        copying((layer) => layer),
      ),
    ).toEqual(scoresOf("shared"));
  });

  test("a block head below the last layer, with that layer's weights, equals the full model", () => {
    const [first, second, full] = scoresOf(
      "block",
      copying(() => 3),
    );
    expect(second).toEqual(full);
    expect(first).not.toEqual(full);
  });
});
