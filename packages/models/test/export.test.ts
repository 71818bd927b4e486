import { lstatSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { EarlyExitModel } from "@offramp/early-exit";
import { randomKey, randomNormal } from "@offramp/kernels";
import { describe, expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "../../checkpoint/test/scratch.js";
import { exportModel, loadModel, saveModel } from "../src/index.js";
import { expectLogitsOf, logitsOf, ops, tensorsIn } from "./helpers.js";
import { readJson, tinyModel, VARIANTS } from "./tiny-model.js";

const IDS = [3, 1, 4, 1, 5, 9, 2, 6];
const freePath = () => join(scratchFolder(), "out");

/** A folder with a random model of a variant's shape and these exits. */
async function withExits(variant, layout) {
  const { model: plain, tokenizer } = await loadModel(tinyModel(variant), ops);
  const model = new EarlyExitModel(plain.config, { layers: [1, 2], tied: true, norm: true, ...layout });
  for (const parameter of model.parameters) {
    parameter.set(ops, randomNormal(randomKey(0, parameter.name), 1, parameter.size, 0.5));
  }
  const folder = scratchFolder();
  await saveModel(folder, ops, model, tokenizer);
  return { folder, model };
}

test.each(VARIANTS)("%s keeps its tensors, their types and its config", async (variant) => {
  const [folder, out] = [tinyModel(variant), freePath()];
  await exportModel(folder, out);
  const files = readdirSync(folder).filter((name) => name.endsWith(".safetensors"));
  const original = Object.assign({}, ...(await Promise.all(files.map((name) => tensorsIn(folder, name)))));
  expect(await tensorsIn(out)).toEqual(original);
  expect(readJson(out, "config.json")).toEqual(readJson(folder, "config.json"));
});

test("a config that transformers would not load, or would misread, is completed", async () => {
  const fields = { model_type: undefined, n_positions: undefined, n_ctx: 9, num_hidden_layers: 3 };
  const out = freePath();
  await exportModel(tinyModel("gpt2", { "config.json": fields }), out, { cutAt: 2 });
  expect(readJson(out, "config.json")).toMatchObject({ model_type: "gpt2", n_positions: 9, n_layer: 2 });
  expect(readJson(out, "config.json")).not.toHaveProperty("num_hidden_layers");
});

test.skipIf(process.platform === "win32")("templates and end tokens come along, and links become files", async () => {
  const folder = tinyModel("qwen2", {
    "config.json": { eos_token_id: 2 },
    "generation_config.json": { eos_token_id: 7, top_k: 20 },
  });
  const tools = join("additional_chat_templates", "tools.jinja");
  mkdirSync(dirname(join(folder, tools)));
  for (const name of ["blob", tools, "modeling.py"]) writeFileSync(join(folder, name), "{{ messages }}");
  symlinkSync("blob", join(folder, "chat_template.jinja"));
  const out = scratchFolder();
  await exportModel(folder, out);
  await expectLogitsOf("qwen2", out);
  expect(readJson(out, "generation_config.json")).toMatchObject({ eos_token_id: [7, 2, 0], top_k: 20 });
  for (const name of ["chat_template.jinja", tools]) {
    expect([lstatSync(join(out, name)).isFile(), readFileSync(join(out, name), "utf8")]).toEqual([
      true,
      "{{ messages }}",
    ]);
  }
  expect(readdirSync(out)).not.toContain("modeling.py");
});

test("exits come along", async () => {
  const [{ folder, model }, out] = [await withExits("qwen3", { head: "block", tied: false }), freePath()];
  expect(await exportModel(folder, out)).toMatchObject({ layers: 3, exits: [1, 2] });
  expect((await loadModel(out, ops)).model.layout).toEqual(model.layout);
  expect(await tensorsIn(out, "exits.safetensors")).toEqual(await tensorsIn(folder, "exits.safetensors"));
});

describe.each(["gpt2", "llama-biases", "qwen3"])("%s, cut", (variant) => {
  test.each([
    [{ head: "norm" }, 2, 2],
    [{ head: "norm", tied: false }, 1, 1],
    [{ head: "shared" }, 1, 1],
    [{ head: "mlp" }, 2, 2],
    [{ head: "block", tied: false }, 1, 2],
    [{ head: "embedding", norm: false }, 3, 3],
  ])("with %j at %i has that head's logits in %i layers", async (layout, cutAt, layers) => {
    const [{ folder, model }, out] = [await withExits(variant, layout), freePath()];
    expect(await exportModel(folder, out, { cutAt })).toMatchObject({ layers, exits: [] });
    const { model: cut } = await loadModel(out, ops);
    expect(cut.heads).toHaveLength(1);
    expect(logitsOf(cut, IDS)).toEqual(logitsOf(model, IDS, model.heads[cutAt - 1]));
  });
});

test("a plain model is cut at its own head", async () => {
  const [folder, out] = [tinyModel("qwen2"), freePath()];
  await exportModel(folder, out, { cutAt: 2 });
  const [{ model }, { model: cut }] = [await loadModel(folder, ops), await loadModel(out, ops)];
  expect(logitsOf(cut, IDS)).toEqual(logitsOf(model, IDS, Object.assign(model.heads[0], { depth: 4 })));
  expect(readJson(out, "config.json").layer_types).toHaveLength(2);
});

test.each([
  [{ head: "embedding", norm: false }, 1, /embedding head at layer 1 has no final norm/],
  [{ head: "mlp", norm: false }, 1, /no final norm/],
  [{ head: "norm", layers: [2] }, 1, /no exit at layer 1. Give `cutAt` one of 2, 3/],
  [{ head: "norm", layers: [] }, 4, /no layer 4/],
])("%j cannot be cut at %i, and nothing is written", async (layout, cutAt, message) => {
  const [{ folder }, out] = [await withExits("llama", layout), freePath()];
  await expect(exportModel(folder, out, { cutAt })).rejects.toThrow(message);
  expect(readdirSync(dirname(out))).toEqual([]);
});

test("neither a folder with files nor a file is overwritten", async () => {
  const folder = tinyModel("gpt2");
  await expect(exportModel(folder, folder, { cutAt: 1 })).rejects.toThrow(/is not empty/);
  await expect(exportModel(folder, join(folder, "config.json"))).rejects.toThrow(/a file has that name/);
  await expectLogitsOf("gpt2", folder);
});

test("the working folder is not replaced", async () => {
  const [before, folder] = [process.cwd(), tinyModel("gpt2")];
  process.chdir(scratchFolder());
  onTestFinished(() => process.chdir(before));
  await expect(exportModel(folder, ".")).rejects.toThrow(/is the working folder/);
});
