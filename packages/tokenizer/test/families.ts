import { readFileSync } from "node:fs";
import { loadTokenizer } from "../src/index.js";
import { folderOf } from "./helpers.js";

/** Made by tools/python/tokenizer_fixture.py. */
export const FIXTURE = JSON.parse(readFileSync(new URL("fixtures/families.json", import.meta.url), "utf8"));

export function loadFamily(name, moreFiles = {}) {
  const { vocabulary, files } = FIXTURE.families[name];
  const { vocab, merges } = FIXTURE.vocabularies[vocabulary];
  const definition = files["tokenizer.json"];
  const model = definition
    ? { "tokenizer.json": { ...definition, model: { ...definition.model, vocab, merges } } }
    : { "vocab.json": vocab, "merges.txt": ["#version: 0.2", ...merges, ""].join("\r\n") };
  return loadTokenizer(folderOf({ ...files, ...model, ...moreFiles }));
}
