import {
  closeSync,
  cpSync,
  mkdirSync,
  openSync,
  readdirSync,
  renameSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "../../checkpoint/test/scratch.js";
import { loadModel, locateModel } from "../src/index.js";
import { openFolder } from "../src/open-model.js";
import { expectLogitsOf, expectRefusal, ops, rewriteTensors, tensorsIn } from "./helpers.js";
import { readJson, tinyModel, VARIANTS } from "./tiny-model.js";

const SHARDED = "llama3-sharded-bf16";
const INDEX = "model.safetensors.index.json";
const shard = (number) => `model-0000${number}-of-00003.safetensors`;
const LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n";
const ONE = { shape: [1], values: Float32Array.of(1) };
const NORM = { shape: [8], values: new Float32Array(8) };

async function opened(folder) {
  const source = await openFolder(folder);
  onTestFinished(() => source.weights.close());
  return source;
}

function withIndexEntries(entries) {
  const folder = tinyModel(SHARDED);
  writeFileSync(
    join(folder, INDEX),
    JSON.stringify({ weight_map: { ...readJson(folder, INDEX).weight_map, ...entries } }),
  );
  return folder;
}

/** Replaces the weights with a sparse file of zeros, in which `marks` sets [tensor, index, 16-bit word]. */
function writeSparseWeights(folder, shapes, { dtype = "BF16", marks = [] } = {}) {
  let end = 0;
  const header = {};
  for (const [name, shape] of Object.entries(shapes)) {
    const start = end;
    end += shape.reduce((a, b) => a * b, 2);
    header[name] = { dtype, shape, data_offsets: [start, end] };
  }
  const [path, json] = [join(folder, "model.safetensors"), Buffer.from(JSON.stringify(header))];
  writeFileSync(path, Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(json.length)).buffer), json]));
  truncateSync(path, 8 + json.length + end);
  const file = openSync(path, "r+");
  for (const [name, index, word] of marks) {
    writeSync(file, Uint16Array.of(word), 0, 2, 8 + json.length + header[name].data_offsets[0] + 2 * index);
  }
  closeSync(file);
}

const shapesIn = async (folder) =>
  Object.fromEntries(Object.entries(await tensorsIn(folder)).map(([name, { shape }]) => [name, shape]));

describe("rows", () => {
  test.each(VARIANTS)("of %s are its parameters, which stay unallocated", async (variant) => {
    const folder = tinyModel(variant);
    const [{ model, weights }, loaded] = [await opened(folder), await loadModel(folder, ops)];
    for (const [index, parameter] of model.parameters.entries()) {
      const chunks = [];
      for await (const chunk of weights.rows(parameter)) chunks.push(chunk);
      expect(chunks).toEqual([{ firstRow: 0, values: ops.read(loaded.model.parameters[index].value) }]);
      expect(() => parameter.value).toThrow(/no values yet/);
    }
  });

  test("come in chunks that cross stacked tensors, from past 4 GiB in a file", async () => {
    const [vocabulary, ffn] = [2 ** 28 + 1, 300_000];
    const folder = tinyModel("qwen2", { "config.json": { vocab_size: vocabulary, intermediate_size: ffn } });
    const shapes = await shapesIn(folder);
    for (const name in shapes) shapes[name] = shapes[name].map((size) => ({ 19: vocabulary, 12: ffn })[size] ?? size);
    const [gate, up] = ["gate", "up"].map((part) => `model.layers.0.mlp.${part}_proj.weight`);
    const marks = [
      [gate, 8 * ffn - 1, 0x3f80],
      [up, 0, 0xc000],
      [up, 8 * ffn - 1, 0x4780],
    ];
    writeSparseWeights(folder, shapes, { marks });
    const { model, weights } = await opened(folder);
    const [chunks, found] = [[], {}];
    for await (const { firstRow, values } of weights.rows(model.backbone.sublayers[1].layers.expand.weight)) {
      chunks.push([firstRow, values.length / 8]);
      for (let at = 0; at < values.length; at++) if (values[at] !== 0) found[8 * firstRow + at] = values[at];
    }
    expect(chunks.flat()).toEqual([0, 2 ** 19, 2 ** 19, 2 * ffn - 2 ** 19]);
    expect(found).toEqual({ [8 * ffn - 1]: 1, [8 * ffn]: -2, [16 * ffn - 1]: 65536 });
  });
});

describe("names", () => {
  test.each([
    ["gpt2", "transformer.", ["h.0.attn.bias", "h.0.attn.masked_bias"]],
    ["llama", "model.", ["layers.0.self_attn.rotary_emb.inv_freq"]],
  ])("%s loads with and without %s, beside old buffers", async (family, prefix, buffers) => {
    for (const kept of [prefix, ""]) {
      const folder = await rewriteTensors(tinyModel(family), (tensors) =>
        Object.fromEntries([
          ...Object.entries(tensors).map(([name, tensor]) => [name.replace(prefix, kept), tensor]),
          ...buffers.map((name) => [kept + name, ONE]),
        ]),
      );
      await expectLogitsOf(family, folder);
    }
  });

  test.each([
    ["gpt2", "transformer.wte.weight"],
    ["qwen2", "model.embed_tokens.weight"],
  ])("tied %s may store its matrix as lm_head, or twice", async (family, embedding) => {
    for (const removed of [{ [embedding]: undefined }, {}]) {
      const change = (tensors) => ({ ...tensors, "lm_head.weight": tensors[embedding], ...removed });
      const model = await expectLogitsOf(family, await rewriteTensors(tinyModel(family), change));
      expect(model.config.tiedEmbeddings).toBe(true);
    }
  });

  test("two matrices that differ are not tied, whatever the config says", async () => {
    const model = await expectLogitsOf("llama", tinyModel("llama", { "config.json": { tie_word_embeddings: true } }));
    expect(model.config.tiedEmbeddings).toBe(false);
  });

  test.each(["lm_head.bias", "norm.weight", "__proto__"])("a further tensor, %s, is refused", async (name) => {
    const folder = await rewriteTensors(tinyModel("llama"), (tensors) => ({ ...tensors, [name]: NORM }));
    await expectRefusal(folder, `tensor ${name} has no place`);
  });

  test("a type that is no float is refused on opening", async () => {
    const folder = tinyModel("llama");
    writeSparseWeights(folder, await shapesIn(folder), { dtype: "I16" });
    await expectRefusal(folder, /model.embed_tokens.weight.* has type I16/);
  });
});

describe("shards", () => {
  test("stray files are ignored, and a repeated name is the last shard's, as in transformers", async () => {
    const folder = withIndexEntries({ "model.norm.weight": shard(1) });
    cpSync(join(tinyModel("llama"), "model.safetensors"), join(folder, "stray.safetensors"));
    for (const number of [1, 2, 3]) {
      await rewriteTensors(folder, (tensors) => ({ "model.norm.weight": NORM, ...tensors }), shard(number));
    }
    await expectLogitsOf(SHARDED, folder);
  });

  test("an index whose shards were all replaced by one file is passed over", async () => {
    const folder = tinyModel("llama");
    cpSync(join(tinyModel(SHARDED), INDEX), join(folder, INDEX));
    await expectLogitsOf("llama", folder);
  });

  test.each([
    [(folder) => rmSync(join(folder, shard(2))), `shard ${shard(2)}.* is missing. Download`],
    [(folder) => truncateSync(join(folder, shard(2)), 1500), `${shard(2)} .* truncated.* Download`],
    [(folder) => writeFileSync(join(folder, shard(3)), LFS_POINTER), `${shard(3)} is a Git LFS pointer`],
    [(folder) => writeFileSync(join(folder, INDEX), LFS_POINTER), `${INDEX} is a Git LFS pointer`],
    [(folder) => writeFileSync(join(folder, INDEX), "{}"), `${INDEX}. weight_map`],
    [(folder) => rmSync(join(folder, INDEX)), `but not the ${INDEX}`],
    [(folder) => rewriteTensors(folder, (all) => ({ ...all, "lm_head.bias": ONE }), shard(1)), "bias has no place"],
  ])("damage %# is named", async (damage, message) => {
    const folder = tinyModel(SHARDED);
    await damage(folder);
    await expectRefusal(folder, message);
  });

  test("an index that points to the wrong shard is refused", async () => {
    await expectRefusal(withIndexEntries({ "model.norm.weight": shard(1) }), /puts model.norm.weight in .* lacks it/);
  });

  test.each([
    "../a.safetensors",
    "/a.safetensors",
    "b\\a.safetensors",
    "C:a.safetensors",
    "\0.safetensors",
    "..",
    "a.bin",
    "__proto__",
  ])("%j is no shard's name", async (name) => {
    await expectRefusal(withIndexEntries({ "lm_head.weight": name }), /is not the name of a .safetensors file/);
  });
});

test.each([
  [["config.json", "pytorch_model.bin"], /pytorch_model.bin, a pickle.*save_pretrained/],
  [["config.json", "pytorch_model-00001-of-00002.bin"], /a pickle/],
  [["tiny.Q4_0.gguf"], /tiny.Q4_0.gguf is not a valid GGUF file/],
  [["a.Q4_0.gguf", "a.Q8_0.gguf", "mmproj.gguf"], /one of the GGUF files in .*: a.Q4_0.gguf, a.Q8_0.gguf\.$/],
  [["adapter_model.safetensors"], /but not the adapter_config.json/],
  [["config.json", "weights.safetensors"], /rename it to model.safetensors/],
  [["model.safetensors"], /config.json is missing/],
  [[], /has no model.safetensors. Give a folder/],
])("a folder with only %j is explained", async (names, message) => {
  const folder = scratchFolder();
  for (const name of names) writeFileSync(join(folder, name), "");
  await expectRefusal(folder, message);
});

test("a file in place of the folder, or a folder in place of a file, is refused", async () => {
  const folder = tinyModel("gpt2");
  await expectRefusal(join(folder, "model.safetensors"), /Give the folder that holds the model/);
  mkdirSync(join(folder, "exits.json"));
  await expectRefusal(folder, /exits.json is not a regular file/);
});

describe.skipIf(process.platform === "win32")("links", () => {
  test("a snapshot in the Hub's cache may link to its blobs and to the shared ones, and no further", async () => {
    const [original, cache] = [tinyModel("gpt2"), scratchFolder()];
    const [snapshot, blobs] = ["snapshots/abc", "blobs"].map((name) => join(cache, "models--a--b", name));
    for (const folder of [snapshot, join(cache, "blobs")]) mkdirSync(folder, { recursive: true });
    cpSync(original, blobs, { recursive: true });
    for (const name of readdirSync(blobs)) symlinkSync(`../../blobs/${name}`, join(snapshot, name));
    renameSync(join(blobs, "model.safetensors"), join(cache, "blobs", "shared"));
    symlinkSync("../../blobs/shared", join(blobs, "model.safetensors"));
    await expectLogitsOf("gpt2", snapshot);

    renameSync(join(blobs, "config.json"), join(cache, "other"));
    await expectRefusal(snapshot, /config.json is missing, or is a broken link/);
    symlinkSync("../../other", join(blobs, "config.json"));
    await expectRefusal(snapshot, /config.json is a link to .*other, outside/);
  });

  test("the folder itself may be a link, and its files may link to each other", async () => {
    const [folder, link] = [tinyModel("gpt2"), join(scratchFolder(), "link")];
    renameSync(join(folder, "model.safetensors"), join(folder, "weights"));
    symlinkSync("weights", join(folder, "model.safetensors"));
    symlinkSync(folder, link);
    await expectLogitsOf("gpt2", link);
  });

  test.each(["config.json", shard(1), INDEX, "tokenizer.json", "chat_template.jinja", "additional_chat_templates"])(
    "%s may not lead out of the folder",
    async (name) => {
      const [folder, outside] = [tinyModel(SHARDED), join(scratchFolder(), "private")];
      writeFileSync(outside, "{}");
      rmSync(join(folder, name), { force: true });
      symlinkSync(outside, join(folder, name));
      await expectRefusal(folder, `${name} is a link to .*outside the model's folder`);
    },
  );
});

test("another tool's run.json does not make a model folder a run", async () => {
  const folder = tinyModel("gpt2");
  writeFileSync(join(folder, "run.json"), "{}");
  expect(await locateModel(folder)).toBe(folder);
});
