// The fixtures come from tools/python/bert_fixture.py.
import { join } from "node:path";
import { Objective, resolveExitConfig } from "@offramp/early-exit";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../checkpoint/test/scratch.js";
import { relativeError } from "../../../kernels/test/closeness.js";
import { exportModel, loadModel, saveModel } from "../../src/index.js";
import { ops, rewriteTensors, tensorsIn } from "../helpers.js";
import { BERT, BERT_GRADIENTS, bertCopy, expected } from "./tiny-bert.js";

const LENGTH = expected.ids[0].length;
const batch = {
  ...{ sequenceLength: LENGTH, swapped: Int32Array.from(expected.swapped) },
  inputs: Int32Array.from(expected.ids.flat()),
  targets: Int32Array.from(expected.targets.flat()),
  secondPositions: Int32Array.from(expected.segments.flat()),
  visible: Int32Array.from(expected.ids.flatMap((ids) => ids.flatMap(() => [0, ids.filter((id) => id > 0).length]))),
};
const wanted = batch.targets.filter((id) => id >= 0);

async function expectLossesOf(folder) {
  const { model } = await loadModel(folder, ops, [1, 2]);
  const ours = model.score(ops, batch).flatMap(({ losses }) => [...losses].filter((_, row) => batch.targets[row] >= 0));
  const theirs = expected.logprobs.flatMap((rows) => rows.map((row, at) => -row[wanted[at]]));
  expect(relativeError(ours, theirs)).toBeLessThan(1e-5);
  model.dispose();
}

test("the losses after every layer are those of transformers", () => expectLossesOf(BERT));

test("so is every gradient, of the masks and the sentence order together", async () => {
  const [{ model }, { model: gradients }] = [await loadModel(BERT, ops), await loadModel(BERT_GRADIENTS, ops)];
  for (const parameter of model.parameters) parameter.gradient = ops.variable(parameter.shape);
  const objective = new Objective(model, resolveExitConfig({ layers: [] }, 3), { seed: 0, totalSteps: 1 });
  objective.forward(ops, batch, { step: 1, firstSequence: 0, stepTokens: wanted.length })();
  for (const [at, { name, gradient }] of model.parameters.entries()) {
    expect(relativeError(ops.read(gradient), ops.read(gradients.parameters[at].value)), name).toBeLessThan(1e-4);
  }
});

test("it is saved and exported with transformers' tensors, and cannot be cut", async () => {
  const [saved, exported] = [scratchFolder(), join(scratchFolder(), "out")];
  const { model, tokenizer } = await loadModel(BERT, ops);
  await saveModel(saved, ops, model, tokenizer);
  await exportModel(saved, exported, {});
  expect(await tensorsIn(exported)).toEqual(await tensorsIn(BERT));
  await expectLossesOf(exported);
  await expect(exportModel(BERT, join(scratchFolder(), "cut"), { cutAt: 2 })).rejects.toThrow(/BERT/);
});

test("the first releases' gamma and beta load, and a masked LM may hold a pooler that it does not use", async () => {
  const former = (name) =>
    name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta");
  const renamed = (tensors) => Object.fromEntries(Object.entries(tensors).map(([name, one]) => [former(name), one]));
  await expectLossesOf(await rewriteTensors(bertCopy({ architectures: ["BertForMaskedLM"] }), renamed));
});

test.each([
  [{ architectures: ["BertForSequenceClassification"] }, /not a language model/],
  [{ position_embedding_type: "relative_key" }, /position_embedding_type/],
  [{ is_decoder: true }, /is_decoder/],
])("%j is refused", (fields, message) => expect(loadModel(bertCopy(fields), ops)).rejects.toThrow(message));
