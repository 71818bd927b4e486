import { EarlyExitModel } from "@offramp/early-exit";
import { openBackend, randomKey, randomNormal } from "@offramp/kernels";
import { describe, expect, test } from "vitest";
import { scratchFolder } from "../../checkpoint/test/scratch.js";
import { relativeError } from "../../kernels/test/closeness.js";
import { loadModel, loadPackedModel, saveModel } from "../src/index.js";
import { oneSequence } from "./decode.js";
import { expectedOf, tinyModel, VARIANTS } from "./tiny-model.js";

describe.each(VARIANTS)("%s", (variant) => {
  test.each([
    ["native", "fp32", 1e-5],
    ["native", "bf16", 0.03],
    ["native", "int8", 0.05],
    ["reference", "fp32", 1e-5],
  ])("decodes to transformers' logits on %s in %s", async (backend, weightType, tolerance) => {
    const { ids, logits } = expectedOf(variant);
    const ops = await openBackend({ backend, threads: 1 });
    const sequence = oneSequence((await loadPackedModel(tinyModel(variant), ops, { weightType })).model);
    const ours = [
      [0, 4],
      [4, 5],
      [5, ids.length],
    ].flatMap(([start, end]) => [...sequence.logits(ids.slice(start, end), start)]);
    expect(relativeError(ours, logits.flat())).toBeLessThan(tolerance);
  });
});

test.each(["embedding", "norm", "mlp", "block", "shared", "lens", "adapter"])(
  "packed %s exits score as their tensors do",
  async (head) => {
    const [ops, folder] = [await openBackend(), scratchFolder()];
    const { model: base, tokenizer } = await loadModel(tinyModel("qwen3"), ops);
    const model = new EarlyExitModel(base.config, {
      layers: [1, 2],
      head,
      tied: head !== "mlp",
      drafter: { layer: 0, attention: head === "block", ffn: head === "norm" ? 0 : 5 },
      norm: head !== "embedding",
    });
    for (const parameter of model.parameters)
      parameter.set(ops, randomNormal(randomKey(0, parameter.name), 1, parameter.size, 0.5));
    await saveModel(folder, ops, model, tokenizer);
    const inputs = Int32Array.of(3, 1, 4, 1, 5, 9, 2, 6);
    const batch = { inputs, targets: inputs.toReversed().with(2, -1), sequenceLength: 4 };
    const packed = (await loadPackedModel(folder, ops, { weightType: "fp32" })).model.score(batch);
    const expected = model.score(ops, batch);
    expect(packed.map(({ layer, topTokens }) => [layer, topTokens])).toEqual(
      expected.map(({ layer, topTokens }) => [layer, topTokens]),
    );
    for (const [index, { losses }] of packed.entries())
      expect(relativeError(losses, expected[index].losses)).toBeLessThan(1e-5);
  },
);
