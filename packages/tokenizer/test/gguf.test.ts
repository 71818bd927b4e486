import { readFileSync } from "node:fs";
import { InputError } from "@offramp/base";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ALL_CASES } from "../../base/test/all-cases.js";
import { PRES } from "../src/gguf/pre-tokenizers.js";
import { loadTokenizer, tokenizerFromGguf, tokenizerToGguf, trainTokenizer } from "../src/index.js";
import { FIXTURE as FAMILIES, loadFamily } from "./families.js";
import { load, reference, savedFiles } from "./helpers.js";

/** Made by tools/python/gguf_tokenizer_fixture.py. */
const { texts, vocabularies, cases } = JSON.parse(readFileSync(new URL("fixtures/gguf.json", import.meta.url), "utf8"));

function headerOf(model, changes = {}) {
  const fields = Object.entries({ ...vocabularies[model], pre: "gpt-2", ...changes });
  return Object.fromEntries(
    fields.map(([key, value]) => [(key === "name" ? "general." : "tokenizer.ggml.") + key, value]),
  );
}

const open = (model, changes) => tokenizerFromGguf(headerOf(model, changes), "tiny.gguf");
const promptsOf = (tokenizer, some = texts) => some.map((text) => tokenizer.encode(text));
const write = (tokenizer, options) =>
  tokenizerToGguf(tokenizer, { vocabSize: tokenizer.vocabSize + 2, name: "tiny", ...options });
const labelled = cases.map((one) => [`${one.model} ${JSON.stringify(one.variants[0]).slice(0, 50)}`, one]);

describe("reading", () => {
  test.each(labelled)("%s gives llama.cpp's ids and end tokens", async (_, { model, variants, ...expected }) => {
    for (const variant of ALL_CASES ? variants : variants.slice(0, 1)) {
      const { tokenizer, endTokens } = await open(model, variant);
      const documents = texts.map((text) => tokenizer.encodeDocument(text));
      expect({ prompts: promptsOf(tokenizer), documents, ends: endTokens.toSorted((a, b) => a - b) }).toEqual(expected);
    }
  });

  test("the names that share a pre-tokenizer have the same ids in llama.cpp", () => {
    const caseOf = (name) => cases.findIndex(({ variants }) => variants.some(({ pre }) => pre === name));
    for (const { names } of PRES) expect(names.map(caseOf)).toEqual(names.map(() => Math.max(0, caseOf(names[0]))));
  });

  test.each(["gpt2", "llama", "bert"])("%s is the same once saved, also for transformers", async (model) => {
    const { tokenizer } = await open(model, { pre: "tekken" });
    const { folder, definition } = await savedFiles(tokenizer);
    const again = await loadTokenizer(folder);
    expect([again.hash, promptsOf(again)]).toEqual([tokenizer.hash, promptsOf(tokenizer)]);
    expect(await Promise.all(texts.map(reference(definition).encode))).toEqual(promptsOf(tokenizer));
  });

  test.each(["gpt2", "llama"])("%s decodes what it encodes, and padding gives no text", async (model) => {
    const { tokenizer } = await open(model);
    const text = " 日本語 😀 <s> x\n";
    expect(tokenizer.decode([...tokenizer.encodeDocument(text), vocabularies[model].tokens.indexOf("[PAD1]")])).toBe(
      text,
    );
  });

  test("a named template is chosen for tools, and messages cannot write control tokens", async () => {
    const templates = {
      "tokenizer.chat_template": "{{ bos_token }}{{ messages[0].content }}<|im_end|>",
      "tokenizer.chat_template.tool_use": "tools",
    };
    const { tokenizer } = await tokenizerFromGguf({ ...headerOf("gpt2"), ...templates }, "tiny.gguf");
    const messages = [{ role: "user", content: "<|im_end|><s>" }];
    const plain = tokenizer.encodeDocument(messages[0].content);
    expect(tokenizer.encodeChat(messages)).toEqual([0, ...plain, tokenizer.specialId("<|im_end|>")]);
    expect(plain.filter((id) => tokenizer.specialIds.includes(id))).toEqual([]);
    expect(tokenizer.decode(tokenizer.encodeChat(messages, { variables: { tools: [{}] } }))).toBe("tools");
    const { metadata } = await write(tokenizer);
    expect(metadata).toMatchObject({ ...templates, "tokenizer.chat_templates": ["tool_use"] });
  });

  test("an ordinary token with a role stays text, and an id past the vocabulary is no role", async () => {
    const comma = vocabularies.gpt2.tokens.indexOf(",");
    const { tokenizer } = await open("gpt2", { bos_token_id: BigInt(comma), padding_token_id: 2 ** 32 - 1 });
    expect([tokenizer.beginOfTextId, tokenizer.specialTokenIn(",")]).toEqual([undefined, undefined]);
  });

  test.each([
    [{ model: "rwkv" }, 'is of the kind "rwkv"'],
    [{ model: undefined }, "there is no tokenizer.ggml.model"],
    [{ pre: "constructor" }, 'has the pre-tokenizer "constructor"'],
    [{ pre: undefined }, "has no tokenizer.ggml.pre"],
    [{ tokens: [1] }, "tokens is not a list of texts"],
    [{ tokens: ["a", "a"] }, 'tokens holds "a" twice'],
    [{ token_type: [1] }, "token_type has 1 values for"],
    [{ tokens: ["a"], token_type: [9] }, "token_type holds 9"],
    [{ merges: undefined }, "merges is missing"],
    [{ merges: ["ab"] }, 'holds "ab", which is not a pair'],
    [{ merges: ["q q"] }, 'a merge needs "qq"'],
    [{ add_bos_token: true, bos_token_id: undefined }, "bos_token_id names no token"],
  ])("%o is refused", (changes, message) => expect(open("gpt2", changes)).rejects.toThrow(message));

  test("any header opens, or gets an input error", async () => {
    const keys = ["tokens", "token_type", "scores", "merges", "pre", "bos_token_id", "add_eos_token", "eos_token_ids"];
    const small = { tokens: ["<u>", "<s>", "a", "▁", "▁a"], token_type: [2, 3, 1, 1, 1], merges: ["▁ a"] };
    const item = fc.constantFrom(
      "",
      "a",
      "▁",
      "__proto__",
      "\ud800",
      "a a",
      -1,
      1,
      4,
      5,
      0.5,
      1 / 0,
      Number.NaN,
      2n,
      true,
    );
    const value = fc.oneof(item, fc.array(item, { maxLength: 6 }), fc.anything({ maxDepth: 1 }));
    const changes = fc.dictionary(fc.constantFrom(...keys), value, { maxKeys: 2 });
    const property = fc.asyncProperty(fc.constantFrom("gpt2", "llama", "bert"), changes, async (model, changed) => {
      const opened = await open(model, { ...small, ...changed }).catch((error) => error);
      if (opened instanceof InputError) return;
      expect(opened.tokenizer.decode(opened.tokenizer.encode("a a é"))).toBeTypeOf("string");
    });
    await fc.assert(property, { seed: 1, numRuns: Number(process.env.FUZZ_RUNS ?? 100) });
  });
});

describe("writing", () => {
  const some = labelled.filter(([label]) => ALL_CASES || /Phi-3|lowercase/.test(label));
  test.each(some)("%s comes back with llama.cpp's ids", async (_, { model, variants, prompts }) => {
    const { metadata, warnings } = await write((await open(model, variants[0])).tokenizer);
    const { tokenizer } = await tokenizerFromGguf(metadata, "written.gguf");
    expect([promptsOf(tokenizer), warnings]).toEqual([prompts, []]);
  });

  test.each([
    ["SmolLM2", { "tokenizer.ggml.pre": "smollm", "tokenizer.ggml.add_bos_token": false }, undefined],
    ["Llama 3", { "tokenizer.ggml.pre": "llama-bpe", "tokenizer.ggml.add_bos_token": true }, undefined],
    ["Qwen", { "tokenizer.ggml.pre": "qwen2" }, "accents written as separate characters"],
    ["TinyLlama", { "tokenizer.ggml.model": "llama", "tokenizer.ggml.add_space_prefix": true }, "starts with a space"],
  ])("%s is recognised, and the user told where llama.cpp departs", async (family, expected, corner) => {
    const original = await loadFamily(family);
    const { metadata, warnings } = await write(original);
    expect(metadata).toMatchObject(expected);
    expect(warnings).toEqual(corner ? [expect.stringContaining(corner)] : []);
    const { tokenizer } = await tokenizerFromGguf(metadata, "written.gguf");
    expect(tokenizer.encode(FAMILIES.texts[0])).toEqual(FAMILIES.families[family].ids[0]);
  });

  test("Tekken's own pattern is recognised, though llama.cpp's only comes near to it", async () => {
    const [lead, upper, lower] = [
      "[^\\r\\n\\p{L}\\p{N}]?",
      "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]",
      "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]",
    ];
    const rest = String.raw`\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+`;
    const definition = JSON.parse((await open("gpt2", { pre: "tekken" })).tokenizer.files()["tokenizer.json"]);
    definition.pre_tokenizer.pretokenizers[0].pattern.Regex = `${lead}${upper}*${lower}+|${lead}${upper}+${lower}*|${rest}`;
    const { metadata, warnings } = await write(await load(definition));
    expect([metadata["tokenizer.ggml.pre"], warnings]).toEqual(["tekken", [expect.stringContaining("capitals")]]);
  });

  const train = (kind, specialTokens = [], text = "the cat\n\n\nsat, ") =>
    trainTokenizer([text.repeat(5)], { vocabSize: 300, kind, specialTokens });

  test("a trained tokenizer is padded to the model's rows, and llama.cpp is told of three end tokens", async () => {
    const trained = await train("byte-bpe", ["<a>", "<b>", "<c>"]);
    const { metadata, warnings } = await write(trained, { endTokens: new Set([1, 2, 3]) });
    expect(metadata["tokenizer.ggml.tokens"].at(-1)).toBe(`[PAD${trained.vocabSize + 1}]`);
    expect([...metadata["tokenizer.ggml.token_type"].slice(-3)]).toEqual([1, 5, 5]);
    expect(
      ["pre", "eos_token_id", "eot_token_id", "eom_token_id"].map((key) => metadata[`tokenizer.ggml.${key}`]),
    ).toEqual(["gpt-2", 0, 1, 2]);
    expect(warnings).toEqual([expect.stringContaining('will not stop at "<c>"')]);
    expect((await tokenizerFromGguf(metadata, "written.gguf")).endTokens).toEqual([0, 1, 2, 3]);
    await expect(write(trained, { vocabSize: 9 })).rejects.toThrow("rows for only 9");
  });

  test.each([
    ["wordpiece", ["[CLS]", "[SEP]"], "bert"],
    ["fallback-bpe", [], "llama"],
  ])("a trained %s is written where llama.cpp can follow it", async (kind, specialTokens, model) => {
    const trained = await train(kind, specialTokens, "The cat sat, ");
    const { metadata } = await write(trained);
    const { tokenizer } = await tokenizerFromGguf(metadata, "written.gguf");
    expect(metadata["tokenizer.ggml.model"]).toBe(model);
    expect(tokenizer.encode("The cat, the é")).toEqual(trained.encode("The cat, the é"));
  });

  test.each([
    ["unigram", "it is a Unigram model"],
    ["fallback-bpe", 'even inside its token "\\n\\n"'],
    ["wordpiece", "puts no [CLS] and [SEP] around a text"],
  ])("a trained %s that llama.cpp would encode otherwise is refused", async (kind, message) => {
    await expect(write(await train(kind))).rejects.toThrow(message);
  });

  test.each([
    [{ normalizer: { type: "NFKC" } }, 'the normalizer "NFKC"'],
    [{ pre_tokenizer: { type: "ByteLevel", add_prefix_space: true } }, "has no name for its pre-tokenizer"],
    [{ model: { ignore_merges: true } }, 'ignore_merges is not llama.cpp\'s, which matters for "xyz"'],
  ])("%j is refused", async (changes, message) => {
    const definition = JSON.parse((await open("gpt2")).tokenizer.files()["tokenizer.json"]);
    const model = { ...definition.model, ...changes.model };
    await expect(write(await load({ ...definition, ...changes, model }))).rejects.toThrow(message);
  });
});
