// Fixtures come from tools/python/training_fixture.py.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { openSafetensors } from "@offramp/checkpoint";
import { EarlyExitModel, Objective, resolveExitConfig } from "@offramp/early-exit";
import { Optimizer, optimizerSettingsSchema } from "@offramp/optimizer";
import { resolveTransformerConfig } from "@offramp/transformer";
import { describe, expect, test } from "vitest";
import { ALL_CASES } from "../../base/test/all-cases.js";
import { backendsUnderTest } from "../../kernels/test/backends.js";
import { relativeError } from "../../kernels/test/closeness.js";
import { trainStep } from "../dist/shard/step.js";

const FOLDER = join(import.meta.dirname, "fixtures", "pytorch");
const STAGES = ["initial", "gradient", "adamw", "muon"];
const TOLERANCE = 1e-4;

async function readCase(fileName) {
  const file = await openSafetensors(join(FOLDER, fileName));
  const stacks = new Map();
  for (const name of file.names) stacks.set(name, await file.read(name));
  await file.close();
  const expected = (name, stage) => {
    const size = stacks.get(name).length / STAGES.length;
    return stacks.get(name).slice(STAGES.indexOf(stage) * size, (STAGES.indexOf(stage) + 1) * size);
  };
  return { name: fileName.replace(".safetensors", ""), names: file.names, expected, ...JSON.parse(file.metadata.case) };
}

function setUp(ops, fixture, kind) {
  const exits = resolveExitConfig(fixture.exits, fixture.model.layers);
  const model = new EarlyExitModel(resolveTransformerConfig(fixture.model), exits);
  for (const parameter of model.parameters) parameter.set(ops, fixture.expected(parameter.name, "initial"));
  const totalSteps = fixture.batches.length;
  const settings = optimizerSettingsSchema.parse({ ...fixture.optimizer, kind });
  const optimizer = new Optimizer(ops, model.parameters, settings, totalSteps);
  const objective = new Objective(model, exits, { seed: 0, totalSteps });
  const batchAt = (step) => {
    const { inputs, targets } = fixture.batches[step - 1];
    const flat = (rows) => Int32Array.from(rows.flat());
    return { inputs: flat(inputs), targets: flat(targets), sequenceLength: inputs[0].length };
  };
  return { ops, model, optimizer, objective, batchAt, microBatchSize: 2, parameterNorms: false };
}

const fixtures = await Promise.all(readdirSync(FOLDER).map(readCase));

/**
 * These two are slow, and share their compositions. Each checks the gradients of every other fixture, which between
 * them is all, and takes each optimizer's steps on one that has a head with every kind of weight.
 */
const SHARES = {
  reference: { parity: 0, adamw: "gpt2-block", muon: "llama-block" },
  tensorflow: { parity: 1, adamw: "llama-block", muon: "gpt2-block" },
};

describe.each(backendsUnderTest)("$label", (backend) => {
  const share = ALL_CASES ? undefined : SHARES[backend.name];
  let opened: ReturnType<typeof backend.open> | undefined;
  const open = () => (opened ??= backend.open("fp32"));

  describe.skipIf(backend.skip)("every gradient matches PyTorch", () => {
    test.each(fixtures.filter((_, at) => !share || at % 2 === share.parity))("$name", async (fixture) => {
      const ops = await open();
      const { model, optimizer, objective, batchAt } = setUp(ops, fixture, "adamw");
      expect(model.parameters.map(({ name }) => name).sort()).toEqual(fixture.names.toSorted());
      const stepTokens = batchAt(1).targets.filter((target) => target >= 0).length;
      const losses = objective.forward(ops, batchAt(1), { step: 1, firstSequence: 0, stepTokens })();
      for (const { name, gradient } of model.parameters) {
        const expected = fixture.expected(name, "gradient");
        expect(relativeError(ops.read(gradient), expected), name).toBeLessThan(TOLERANCE);
      }
      for (const part of [...losses.values(), optimizer, model]) part.dispose();
    });
  });

  describe.skipIf(backend.skip).each(["adamw", "muon"])("three %s steps match PyTorch, and leak no tensor", (kind) => {
    test.each(fixtures.filter(({ name }) => !share || name === share[kind]))("$name", async (fixture) => {
      const ops = await open();
      const parts = setUp(ops, fixture, kind);
      const before = ops.liveTensors;
      for (const [index, expected] of fixture.steps[kind].entries()) {
        const { loss, exitLoss, gradNorm } = (await trainStep(parts, index + 1, parts.batchAt(index + 1))).record;
        const losses = { ...exitLoss, [fixture.model.layers]: loss };
        expect(Object.keys(losses)).toEqual(Object.keys(expected.losses));
        expect(relativeError(Object.values(losses), Object.values(expected.losses))).toBeLessThan(TOLERANCE);
        expect(relativeError([gradNorm], [expected.gradNorm])).toBeLessThan(TOLERANCE);
        expect(gradNorm, "clipping is active").toBeGreaterThan(fixture.optimizer.clipNorm);
      }
      for (const { name, value } of parts.model.parameters) {
        expect(relativeError(ops.read(value), fixture.expected(name, kind)), name).toBeLessThan(TOLERANCE);
      }
      expect(ops.liveTensors).toBe(before);
      parts.optimizer.dispose();
      parts.model.dispose();
    });
  });
});
