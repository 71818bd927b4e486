import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { loadTokenizer } from "../src/index.js";
import { expectAgreement, folderOf, load, reference, savedFiles } from "./helpers.js";

/** Made by tools/python/tokenizer_fixture.py. */
const { texts, families } = JSON.parse(readFileSync(new URL("fixtures/encoders.json", import.meta.url), "utf8"));
const BERT = families["BERT from vocab.txt"].files;
const T5 = families.T5.files["tokenizer.json"];

test.each(Object.entries(families))("%s gives transformers' ids, also once saved", async (_, { files, ids }) => {
  const original = await loadTokenizer(folderOf(files));
  for (const tokenizer of [original, await loadTokenizer((await savedFiles(original)).folder)]) {
    expect(texts.map((text) => tokenizer.encode(text))).toEqual(ids);
  }
});

test("vocab.txt alone is uncased BERT's, and is saved with what a masked model needs", async () => {
  const tokenizer = await loadTokenizer(folderOf({ "vocab.txt": BERT["vocab.txt"] }));
  expect(tokenizer).toMatchObject({ vocabSize: 24, beginOfTextId: 3, endOfTextId: 4 });
  expect(["[MASK]", "[unused0]", "the"].map(tokenizer.specialId)).toEqual([5, undefined, undefined]);
  expect(tokenizer.encodeDocument("The CATS.").map(tokenizer.startsWord)).toEqual([true, true, false, true]);
  const { definition, config } = await savedFiles(tokenizer);
  expect(config).toMatchObject({ mask_token: "[MASK]", pad_token: "[PAD]", unk_token: "[UNK]", cls_token: "[CLS]" });
  expect(config.model_input_names).toContain("token_type_ids");
  await expectAgreement(tokenizer, definition, "[MASK]");
});

test("an added token that is not special has no special id", async () => {
  const tokenizer = await loadTokenizer(folderOf(families["BERT with added_tokens.json"].files));
  expect(tokenizer.specialId("thecat")).toBeUndefined();
});

test("a precompiled normalizer agrees with the Rust implementation", async () => {
  await expectAgreement(await load(T5), T5, "\u0301", "ｶ", "\uff9e", "\u200d", "\u0600", "🏽", "\0", "\r", "aaa");
});

test("so it does on long runs of combining marks", async () => {
  const [tokenizer, rust] = [await load(T5), reference(T5)];
  for (const text of ["e\u0301²\u0301😀🏽".repeat(300), `e${"\u0301".repeat(999)}e\u0301`]) {
    expect(tokenizer.encode(text)).toEqual(await rust.encode(text));
  }
});
