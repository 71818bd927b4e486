import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openSafetensors, writeSafetensors } from "@offramp/checkpoint";
import { EarlyExitModel } from "@offramp/early-exit";
import { openBackend } from "@offramp/kernels";
import { KvCache } from "@offramp/transformer";
import { describe, expect, test } from "vitest";
import { scratchFolder } from "../../checkpoint/test/scratch.js";
import { relativeError } from "../../kernels/test/closeness.js";
import { loadModel, locateModel, saveModel } from "../src/index.js";
import { expectedOf, readJson, tinyModel } from "./tiny-model.js";

const ops = await openBackend();

async function tensorsIn(folder) {
  const file = await openSafetensors(join(folder, "model.safetensors"));
  const tensors = {};
  for (const name of file.names) tensors[name] = { shape: file.shape(name), values: await file.read(name) };
  await file.close();
  return tensors;
}

async function logitsError(folder, family) {
  const { model } = await loadModel(folder, ops);
  const { ids, logits } = expectedOf(family);
  const cache = new KvCache(ids.length);
  const ours = ids.flatMap((id) => [...model.backbone.nextLogits(ops, Int32Array.of(id), cache)]);
  return relativeError(ours, logits.flat());
}

describe.each(["gpt2", "llama"])("%s", (family) => {
  test("a folder from transformers gives its logits", async () => {
    expect(await logitsError(tinyModel(family), family)).toBeLessThan(1e-5);
  });

  test("saving gives the tensors and the config that transformers wrote", async () => {
    const [original, saved] = [tinyModel(family), scratchFolder()];
    const { model, tokenizer } = await loadModel(original, ops);
    await saveModel(saved, ops, model, tokenizer);
    expect(await tensorsIn(saved)).toEqual(await tensorsIn(original));
    // transformers 5 reads these two under the names that version 4 needs, and writes them under new ones.
    const { torch_dtype, rope_theta, ...config } = readJson(saved, "config.json");
    const rope = rope_theta && { rope_parameters: { rope_theta } };
    expect(readJson(original, "config.json")).toMatchObject({ ...config, dtype: torch_dtype, ...rope });
    expect(await logitsError(saved, family)).toBeLessThan(1e-5);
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

test("GPT-2's tensors load without their prefix, beside its old mask buffers", async () => {
  const folder = tinyModel("gpt2");
  const mask = { shape: [1], values: Float32Array.of(1) };
  const tensors = { ...(await tensorsIn(folder)), "h.0.attn.bias": mask, "h.0.attn.masked_bias": mask };
  await writeSafetensors(
    join(folder, "model.safetensors"),
    Object.entries(tensors).map(([name, { shape, values }]) => ({
      name: name.replace("transformer.", ""),
      shape,
      read: () => values,
    })),
  );
  expect(await logitsError(folder, "gpt2")).toBeLessThan(1e-5);
});

test.each([
  ["llama", { model_type: "mamba" }, /model_type "mamba"/],
  ["llama", { rope_scaling: { rope_type: "llama3" } }, /rope_scaling/],
  ["llama", { rope_parameters: { rope_type: "yarn" } }, /rope_type/],
  ["llama", { attention_bias: true }, /attention_bias/],
  ["llama", { intermediate_size: 13 }, /gate_proj.weight has the shape \[12,8\], where the config needs \[13,8\]/],
  ["gpt2", { scale_attn_by_inverse_layer_idx: true }, /scale_attn_by_inverse_layer_idx/],
  ["gpt2", { n_layer: 4 }, /transformer.h.3.ln_1.weight is missing/],
  ["gpt2", { n_layer: 2 }, /transformer.h.2.*more layers/],
  ["gpt2", { vocab_size: 5 }, /tokenizer .* has 19 tokens/],
])("a %s config with %j is refused", async (family, fields, message) => {
  await expect(loadModel(tinyModel(family, { "config.json": fields }), ops)).rejects.toThrow(message);
});

test("exits of a newer format are refused by their version", async () => {
  const folder = tinyModel("llama");
  writeFileSync(join(folder, "exits.json"), JSON.stringify({ formatVersion: 2 }));
  await expect(loadModel(folder, ops)).rejects.toThrow(/exits.json has format version 2/);
});

test("a path that is no model or no run is named", async () => {
  await expect(locateModel("./no/such-model")).rejects.toThrow(/no\/such-model does not exist/);
  await expect(locateModel(tinyModel("gpt2"), { checkpoint: "best" })).rejects.toThrow(/--checkpoint needs a run/);
});
