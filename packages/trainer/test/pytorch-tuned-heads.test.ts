// Fixtures come from tools/python/tuned_heads_fixture.py. There no gradient flows through the drafter's `previous`,
// and one that did would move the last layer's by over a hundred times the tolerance.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { openSafetensors } from "@offramp/checkpoint";
import { EarlyExitModel, Objective, resolveExitConfig } from "@offramp/early-exit";
import { resolveTransformerConfig } from "@offramp/transformer";
import { describe, expect, test } from "vitest";
import { backendsUnderTest } from "../../kernels/test/backends.js";
import { relativeError } from "../../kernels/test/closeness.js";

const FOLDER = join(import.meta.dirname, "fixtures", "tuned-heads");
const TOLERANCE = 1e-4;

async function readCase(fileName) {
  const file = await openSafetensors(join(FOLDER, fileName));
  const [values, gradients, losses] = [{}, {}, {}];
  for (const name of file.names) {
    const numbers = await file.read(name);
    if (name.startsWith("losses.")) {
      losses[name.slice("losses.".length)] = numbers;
    } else {
      values[name] = numbers.slice(0, numbers.length / 2);
      gradients[name] = numbers.slice(numbers.length / 2);
    }
  }
  await file.close();
  return { name: fileName.replace(".safetensors", ""), values, gradients, losses, ...JSON.parse(file.metadata.case) };
}

const fixtures = await Promise.all(readdirSync(FOLDER).map(readCase));

describe.each(backendsUnderTest)("$label", (backend) => {
  describe.skipIf(backend.skip).each(fixtures)("$name with a drafter", (fixture) => {
    test.each([false, true])("every loss and gradient matches PyTorch, with recompute %s", async (recompute) => {
      const ops = await backend.open("fp32");
      const exits = resolveExitConfig(fixture.exits, fixture.model.layers);
      const model = new EarlyExitModel(resolveTransformerConfig(fixture.model), { ...exits, drafter: fixture.drafter });
      expect(model.parameters.map(({ name }) => name).sort()).toEqual(Object.keys(fixture.values).sort());
      for (const parameter of model.parameters) {
        parameter.set(ops, fixture.values[parameter.name]);
        parameter.gradient = ops.variable(parameter.shape);
      }
      const { inputs, targets, sequenceLength } = fixture.batch;
      const batch = { inputs: Int32Array.from(inputs), targets: Int32Array.from(targets), sequenceLength };
      const scored = (rows) => rows.filter((_, row) => targets[row] >= 0);
      const objective = new Objective(model, exits, { seed: 0, totalSteps: 1, recompute });

      const losses = objective.forward(ops, batch, { step: 1, firstSequence: 0, stepTokens: scored(targets).length })();

      expect([...losses.keys()].map(String).sort()).toEqual(Object.keys(fixture.losses));
      for (const [layer, rows] of losses) {
        expect(relativeError(scored(ops.read(rows)), fixture.losses[layer]), `layer ${layer}`).toBeLessThan(TOLERANCE);
      }
      for (const { name, gradient } of model.parameters) {
        expect(relativeError(ops.read(gradient), fixture.gradients[name]), name).toBeLessThan(TOLERANCE);
      }
      for (const part of [...losses.values(), model]) part.dispose();
    });
  });
});
