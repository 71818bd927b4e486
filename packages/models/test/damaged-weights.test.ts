import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { writeSafetensors } from "@offramp/checkpoint";
import { EarlyExitModel } from "@offramp/early-exit";
import { describe, expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "../../checkpoint/test/scratch.js";
import { exportModel, identifyBase, loadModel, loadPackedModel, openFiniteTensors, saveExits } from "../src/index.js";
import { expectLogitsOf, expectRefusal, ops, rewriteTensors } from "./helpers.js";
import { tinyModel } from "./tiny-model.js";

const refusalOf = (name) => ({
  code: "ERR_OFFRAMP_INPUT",
  message: expect.stringContaining(`the tensor ${name} holds NaN or infinity`),
});

/** Damages the last number of the first tensor whose name matches, and gives that name. */
async function damage(folder, pattern, value, file = "model.safetensors") {
  let name = "";
  const change = (tensors) => {
    name = Object.keys(tensors).find((one) => pattern.test(one));
    tensors[name].values.fill(value, -1);
    return tensors;
  };
  await rewriteTensors(folder, change, file);
  return name;
}

async function addExits(folder, base) {
  const { model } = await loadModel(base?.model ?? folder, ops);
  const withExit = new EarlyExitModel(model.config, { layers: [1], head: "norm", tied: true, norm: true });
  withExit.initialise(ops, 0);
  await saveExits(folder, ops, withExit, base);
}

describe("NaN or infinity", () => {
  const LOADERS = {
    training: (folder) => loadModel(folder, ops),
    decoding: async (folder) => loadPackedModel(folder, ops),
    export: (folder) => exportModel(folder, join(folder, "out")),
    planning: (folder) => identifyBase(folder, folder),
  };

  test.each(Object.keys(LOADERS))("is refused for %s, by the tensor's name", async (use) => {
    for (const [variant, pattern, value] of [
      ["llama", /up_proj/, Number.NaN],
      ["gpt2", /c_attn.weight/, Number.NEGATIVE_INFINITY],
      ["qwen2", /model.norm/, Number.POSITIVE_INFINITY],
    ]) {
      const folder = tinyModel(variant);
      const name = await damage(folder, pattern, value);
      await expect(LOADERS[use](folder)).rejects.toMatchObject(refusalOf(name));
      expect(existsSync(join(folder, "out"))).toBe(false);
    }
  });

  test.each(["training", "decoding", "export"])("is refused in an exit, for %s", async (use) => {
    const folder = tinyModel("llama");
    await addExits(folder);
    const name = await damage(folder, /./, Number.NaN, "exits.safetensors");
    await expect(LOADERS[use](folder)).rejects.toMatchObject(refusalOf(name));
  });

  test.each([
    ["F32", Uint32Array, [0x7f7fffff, 0xff7fffff, 1], [0x7f800000, 0xffc00001]],
    ["BF16", Uint16Array, [0x7f7f, 0xff7f, 0x7c00], [0x7f80, 0xffc1]],
    ["F16", Uint16Array, [0x7bff, 0xfbff, 1], [0x7c00, 0xfe01]],
  ])("is found at every place in %s, whose largest numbers pass", async (dtype, Words, finite, others) => {
    const damaged = others.flatMap((word) => finite.map((_, at) => finite.with(at, word)));
    const path = join(scratchFolder(), "a.safetensors");
    const tensors = [finite, ...damaged].map((words, at) => ({
      ...{ name: `t${at}`, shape: [3], dtype },
      bytes: () => [new Uint8Array(Words.from(words).buffer)],
    }));
    await writeSafetensors(path, tensors);
    const file = await openFiniteTensors(path);
    onTestFinished(() => file.close());
    const firstChunk = (name) => file.stored(name).bytes().next();
    expect((await file.read("t0")).every(Number.isFinite)).toBe(true);
    expect((await firstChunk("t0")).value).toEqual(tensors[0].bytes()[0]);
    for (const { name } of tensors.slice(1)) {
      await expect(file.read(name)).rejects.toMatchObject(refusalOf(name));
      await expect(firstChunk(name)).rejects.toMatchObject(refusalOf(name));
    }
  });

  test("may be in a mask that is never read", async () => {
    const mask = { shape: [1], values: Float32Array.of(Number.NEGATIVE_INFINITY) };
    const folder = await rewriteTensors(tinyModel("gpt2"), (all) => ({ ...all, "h.0.attn.masked_bias": mask }));
    await expectLogitsOf("gpt2", folder);
    for (const load of Object.values(LOADERS)) await expect(load(folder)).resolves.toBeDefined();
  });
});

describe("a folder with shards and a single file", () => {
  const SHARDED = "llama3-sharded-bf16";

  test("gives the single file, as in transformers", async () => {
    const folder = tinyModel(SHARDED);
    cpSync(tinyModel("llama"), folder, { recursive: true });
    await expectLogitsOf("llama", folder);
  });

  test("never puts exits that were tuned on the shards onto the single file", async () => {
    const [folder, exits, single] = [tinyModel(SHARDED), scratchFolder(), join(scratchFolder(), "single")];
    await addExits(exits, await identifyBase(folder, folder));
    await exportModel(folder, single);
    await damage(single, /model.norm/, 7);
    writeFileSync(join(folder, "model.safetensors"), readFileSync(join(single, "model.safetensors")));
    await expectRefusal(exits, /has other weights/);
  });
});

test("the last layer, among the exits, is the model's own head", async () => {
  const folder = tinyModel("llama");
  const { layers } = (await loadModel(folder, ops)).model.config;
  const layersOf = async (exits) => (await loadModel(folder, ops, exits)).model.heads.map(({ layer }) => layer);
  expect(await layersOf([layers])).toEqual([layers]);
  expect(await layersOf([1, layers])).toEqual([1, layers]);
  await addExits(folder);
  expect(await layersOf([1, layers])).toEqual([1, layers]);
  await expect(layersOf([layers + 1])).rejects.toThrow(/no exit at layer/);
});
