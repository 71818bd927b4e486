import { InputError } from "@offramp/tokenizer";
import { readRecords, type TextRecord } from "./json-lines.js";
import { readText } from "./text.js";

const RULES = { wrongFieldRemedy: 'Each line needs a {"prompt": …}.', allowsNull: false } as const;

/** The `prompt` of every record of a JSON Lines file, with its line. Empty prompts are kept. */
export async function readPrompts(path: string): Promise<TextRecord[]> {
  const prompts: TextRecord[] = [];
  for await (const records of readRecords(path, readText(path), "prompt", RULES)) {
    for (const record of records) prompts.push(record);
  }
  if (prompts.length === 0) throw new InputError(`${path} is empty. Write a {"prompt": …} on each line.`);
  return prompts;
}
