import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { EarlyExitModel } from "@offramp/early-exit";
import { describe, expect, test } from "vitest";
import { scratchFolder } from "../../checkpoint/test/scratch.js";
import { backendsUnderTest } from "../../kernels/test/backends.js";
import { describeModel, loadModel, locateModel, openWeights, saveModel } from "../src/index.js";
import { expectLogitsOf, expectRefusal, ops, rewriteTensors, tensorsIn } from "./helpers.js";
import { readJson, tinyModel, VARIANTS } from "./tiny-model.js";

test.each(VARIANTS)("%s gives transformers' logits, also once it has been saved", async (variant) => {
  const [original, saved] = [tinyModel(variant), scratchFolder()];
  await expectLogitsOf(variant, original);
  const { model, tokenizer } = await loadModel(original, ops);
  await saveModel(saved, ops, model, tokenizer);
  expect((await expectLogitsOf(variant, saved)).config).toEqual({ ...model.config, source: expect.anything() });
});

describe.each(backendsUnderTest)("$label", (backend) => {
  test.skipIf(backend.skip)("gives transformers' logits for Qwen3", async () => {
    await expectLogitsOf("qwen3", tinyModel("qwen3"), await backend.open("fp32"));
  });
});

describe.each(["gpt2", "llama", "qwen3"])("%s", (family) => {
  test("saving gives the tensors and the config that transformers wrote", async () => {
    const [original, saved] = [tinyModel(family), scratchFolder()];
    const { model, tokenizer } = await loadModel(original, ops);
    await saveModel(saved, ops, model, tokenizer);
    expect(await tensorsIn(saved)).toEqual(await tensorsIn(original));
    expect(readJson(saved, "config.json")).toEqual({ ...readJson(original, "config.json"), torch_dtype: "float32" });
    expect(readdirSync(saved)).not.toContain("exits.json");
  });

  test.each(["embedding", "norm", "mlp", "block", "shared"])("%s heads come back as they were saved", async (head) => {
    const { model: plain, tokenizer } = await loadModel(tinyModel(family), ops);
    const layout = { layers: [1, 2], head, tied: head !== "block", norm: head !== "embedding" };
    const [model, folder] = [new EarlyExitModel(plain.config, layout), scratchFolder()];
    model.initialise(ops, 7);
    await saveModel(folder, ops, model, tokenizer);
    const { model: loaded } = await loadModel(folder, ops);
    const weightsOf = ({ parameters }) => parameters.map(({ name, value }) => [name, ops.read(value)]);
    expect(loaded.layout).toEqual(layout);
    expect(weightsOf(loaded)).toEqual(weightsOf(model));
  });
});

test.each(["gpt2", "llama"])("a new %s is saved with fields that transformers wrote too", async (family) => {
  const [original, saved] = [tinyModel(family), scratchFolder()];
  const { model, tokenizer } = await loadModel(original, ops);
  await describeModel(saved, { ...model.config, source: undefined }, tokenizer);
  // transformers 5 reads these two under the names that version 4 needs, and writes them under new ones.
  const { torch_dtype, rope_theta, ...config } = readJson(saved, "config.json");
  const rope = rope_theta && { rope_parameters: { rope_theta } };
  expect(readJson(original, "config.json")).toMatchObject({ ...config, dtype: torch_dtype, ...rope });
});

test("a loaded config is saved with its dropout and as fp32, and is refused if its arithmetic was changed", async () => {
  const [{ model, tokenizer }, saved] = [await loadModel(tinyModel("qwen3-biases-yarn"), ops), scratchFolder()];
  await describeModel(saved, { ...model.config, dropout: 0.25 }, tokenizer);
  expect(readJson(saved, "config.json")).toMatchObject({ attention_dropout: 0.25, dtype: "float32" });
  await expect(describeModel(saved, { ...model.config, maxPositions: 5 }, tokenizer)).rejects.toThrow(/`source`/);
});

test("every end token counts: the config's, the generation config's and the tokenizer's", async () => {
  const folder = tinyModel("llama", {
    "config.json": { eos_token_id: 2 },
    "generation_config.json": { eos_token_id: [2, 7, -1] },
  });
  writeFileSync(join(folder, "tokenizer_config.json"), JSON.stringify({ eos_token: "i" }));
  expect((await loadModel(folder, ops)).endTokens).toEqual(new Set([2, 7, 9]));
});

test("a tokenizer with more tokens than the model is refused", async () => {
  const folder = await rewriteTensors(tinyModel("gpt2", { "config.json": { vocab_size: 5 } }), (tensors) => ({
    ...tensors,
    "transformer.wte.weight": { shape: [5, 8], values: new Float32Array(40) },
  }));
  await expectRefusal(folder, /tokenizer .* has 19 tokens/);
});

test("an output matrix of its own is not loaded into a tied model", async () => {
  const { model } = await loadModel(tinyModel("llama"), ops);
  const tied = new EarlyExitModel({ ...model.config, tiedEmbeddings: true });
  await expect(openWeights(tinyModel("llama"), tied, "all")).rejects.toThrow(/its own output matrix/);
});

test("exits of a newer format are refused by their version", async () => {
  const folder = tinyModel("llama");
  writeFileSync(join(folder, "exits.json"), JSON.stringify({ formatVersion: 2 }));
  await expect(loadModel(folder, ops)).rejects.toThrow(/exits.json has format version 2/);
});

test("exits that belong to a deeper model are refused", async () => {
  const folder = tinyModel("llama");
  const layout = { formatVersion: 1, layers: [1, 3], head: "shared", tied: true, norm: true };
  writeFileSync(join(folder, "exits.json"), JSON.stringify(layout));
  await expectRefusal(folder, /exits.json. layers: .*below the model's 3/);
});

test("a path that is no model or no run is named", async () => {
  await expect(locateModel("./no/such-model")).rejects.toThrow(/no\/such-model does not exist/);
  await expect(locateModel(tinyModel("gpt2"), { checkpoint: "best" })).rejects.toThrow(/`checkpoint` needs a run/);
});
