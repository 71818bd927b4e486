import { loadFamily } from "../../tokenizer/test/families.js";
import { ExampleReader, listHeldOut } from "../src/index.js";
import { filesOf } from "./helpers.js";

export const lines = (...records) => records.map((record) => `${JSON.stringify(record)}\n`).join("");

/** A tokenizer, with another template if one is given, and the end tokens that a model would have with it. */
export async function modelWith(family, template?) {
  const tokenizer = await loadFamily(family, template ? { "chat_template.jinja": template } : {});
  return { tokenizer, endTokens: new Set([tokenizer.endOfTextId, tokenizer.endOfTurnId]) };
}

export async function readFile(model, name, content, options = {}) {
  const reader = new ExampleReader(model, { longest: 1000, ...options });
  const records = await reader.read(await listHeldOut({ paths: [filesOf({ [name]: content })(name)] }));
  reader.finish();
  return records.flatMap(({ examples }) => examples);
}

export const readOne = (model, record, options = {}) => readFile(model, "data.jsonl", lines(record), options);
