import { onTestFinished } from "vitest";
import { loadFamily } from "../../tokenizer/test/families.js";
import { findExamples, readScoredExamples, splitExamples } from "../src/index.js";
import { filesOf } from "./helpers.js";

export const lines = (...records) => records.map((record) => `${JSON.stringify(record)}\n`).join("");

/** A tokenizer, with another template if one is given, and the end tokens that a model would have with it. */
export async function modelWith(family, template?) {
  const tokenizer = await loadFamily(family, template ? { "chat_template.jinja": template } : {});
  return { tokenizer, endTokens: new Set([tokenizer.endOfTextId, tokenizer.endOfTurnId]) };
}

export async function readFile(model, name, content, options = {}) {
  const paths = [filesOf({ [name]: content })(name)];
  const { records } = await readScoredExamples(model, { paths, longest: 1000, ...options });
  return records.flatMap(({ examples }) => examples);
}

export const readOne = (model, record, options = {}) => readFile(model, "data.jsonl", lines(record), options);

export async function readSplit(model, options) {
  const { cacheDir = filesOf()() } = options;
  const split = await splitExamples(model, await findExamples(options), { ...options, cacheDir });
  onTestFinished(split.close);
  return split;
}
