import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { openBackend } from "@offramp/kernels";
import { expect, test, vi } from "vitest";
import { kindOf } from "../../src/encoder-config.js";
import { loadEncoderModel } from "../../src/load-encoder.js";
import { loadPackedModel } from "../../src/load-model.js";
import { locateModel } from "../../src/locate.js";
import { BERT } from "../bert/tiny-bert.js";
import { mockHub } from "../mock-hub.js";
import { encoderCopy, encoderFixture } from "./tiny-encoders.js";

const ops = await openBackend({ backend: "native", threads: 1 });
const modules = (...types) =>
  types.map((type, at) => ({ type: `sentence_transformers.models.${type}`, path: at ? `${at}_${type}` : "" }));

test("a folder's settings tell its kind", async () => {
  const folders = [BERT, ...["embedder", "decoder", "reranker", "classifier"].map(encoderFixture)];
  const bare = [encoderCopy("embedder", { "modules.json": [] }), encoderCopy("decoder", { "modules.json": [] })];
  expect((await Promise.all([...folders, ...bare].map(kindOf))).join(" ")).toBe(
    "generator embedder embedder reranker classifier embedder generator",
  );
  await expect(loadPackedModel(encoderFixture("reranker"), ops)).rejects.toThrow(
    /not a language model.*offramp rerank/,
  );
});

test.each([
  [
    "embedder",
    { "config.json": { model_type: "mpnet" } },
    /model_type "mpnet".*bert, roberta, xlm-roberta, distilbert/,
  ],
  ["embedder", { "config.json": { position_embedding_type: "relative_key" } }, /position_embedding_type/],
  ["embedder", { "config.json": { num_hidden_layers: 1 } }, /layer\.1.* has no place/],
  ["embedder", { "modules.json": modules("Transformer", "Pooling", "LayerNorm") }, /Transformer, Pooling, LayerNorm/],
  ["embedder", { "modules.json": [...modules("Transformer"), { type: "mine.Pooling", path: "1_P" }] }, /mine\.Pooling/],
  [
    "embedder",
    { "modules.json": [...modules("Transformer"), { type: "sentence_transformers.Pooling", path: ".." }] },
    /in "\.\."/,
  ],
  ["embedder", { "1_Pooling/config.json": { pooling_mode: "median" } }, /pooling_mode: use cls/],
  ["embedder", { "sentence_bert_config.json": { transformer_task: "fill-mask" } }, /transformer_task/],
  ["embedder", { "config_sentence_transformers.json": { default_prompt_name: "x" } }, /default_prompt_name/],
  ["dense", { "2_Dense/config.json": { activation_function: "torch.nn.GELU" } }, /activation_function/],
  ["dense", { "2_Dense/config.json": { bias: false } }, /linear.bias has no place/],
  ["reranker", { "config.json": { architectures: ["BertForTokenClassification"] } }, /BertForTokenClassification/],
  ["classifier", { "config.json": { id2label: { 0: "a", 1: "a", 2: "b" } } }, /id2label/],
  ["classifier", { "config.json": { problem_type: "regression" } }, /problem_type/],
])("%s with %j is refused", async (name, changes, message) => {
  await expect(loadEncoderModel(encoderCopy(name, changes), ops)).rejects.toMatchObject({
    name: "InputError",
    message: expect.stringMatching(message),
  });
});

test("the Hub gives an embedder with its modules, and one that cannot run is refused before its weights", async () => {
  const folder = encoderFixture("dense");
  const names = readdirSync(folder, { recursive: true }).filter((name) => statSync(join(folder, name)).isFile());
  const files = Object.fromEntries(names.map((name) => [name.replace("\\", "/"), readFileSync(join(folder, name))]));
  const hub = await mockHub({ ...files, "modules.json": JSON.stringify(modules("Transformer", "Pooling", "CNN")) });
  await expect(locateModel("acme/tiny")).rejects.toThrow(/CNN/);
  expect(hub.served).toEqual(["config.json", "modules.json"]);

  Object.assign(hub, { files, commit: "b".repeat(40) });
  const fetched = await locateModel("acme/tiny");
  vi.stubEnv("HF_HUB_OFFLINE", "1");
  const onNotice = vi.fn();
  expect(await locateModel("acme/tiny", { onNotice })).toBe(fetched);
  expect(onNotice).not.toHaveBeenCalled();
  expect(await loadEncoderModel(fetched, ops)).toMatchObject({
    ...{ contextLength: 64, defaultPromptName: "document", poolsPrompt: false },
    model: { width: 6 },
  });
});
