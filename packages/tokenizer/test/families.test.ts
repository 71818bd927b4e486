import { expect, test } from "vitest";
import { loadTokenizer } from "../src/index.js";
import { FIXTURE, loadFamily } from "./families.js";
import { folderOf } from "./helpers.js";

test.each(Object.entries(FIXTURE.families))("%s gives transformers' ids, also once saved", async (name, expected) => {
  const original = await loadFamily(name);
  const folder = folderOf();
  await original.save(folder);
  for (const tokenizer of [original, await loadTokenizer(folder)]) {
    expect(FIXTURE.texts.map((text) => tokenizer.encode(text))).toEqual(expected.ids);
    const chats = tokenizer.hasChatTemplate ? FIXTURE.chats : [];
    expect(chats.map(({ messages, ...options }) => tokenizer.encodeChat(messages, options))).toEqual(expected.chatIds);
  }
});

test.each(["mistral", "phi3"])("%s follows its tokenizer.json, though it names Llama's class", async (model_type) => {
  const [named, generic] = [
    await loadFamily("TinyLlama", { "config.json": { model_type } }),
    await loadFamily("TinyLlama", { "tokenizer_config.json": {} }),
  ].map((tokenizer) => FIXTURE.texts.map((text) => tokenizer.encode(text)));
  expect(named).toEqual(generic);
  expect(named).not.toEqual(FIXTURE.families.TinyLlama.ids);
});
