import { InputError } from "@offramp/base";
import { peek } from "./chunks.js";
import { brokenAt } from "./entries.js";
import { readJsonLines } from "./json-lines.js";
import { readJsonValues } from "./json-values.js";
import { readText } from "./text.js";
import { textOf } from "./text-field.js";

/** The `prompt` of every record of a JSON Lines file or a JSON array, with its line. Empty prompts are kept. */
export async function readPrompts(
  path: string,
  encoding?: string,
): Promise<{ readonly text: string; readonly line: number }[]> {
  const prompts: { text: string; line: number }[] = [];
  // The file may be a pipe, which can be opened only once.
  const { head, whole } = await peek(readText({ path, realPath: path, encoding }), 64, (parts) => parts.join(""));
  for await (const entries of /^\s*\[\s*\{/.test(head) ? readJsonValues(path, whole) : readJsonLines(whole)) {
    for (const { line, fields, problem } of entries) {
      const text = fields ? textOf(fields, "prompt", 'Each line needs a {"prompt": …}.') : { problem };
      if (typeof text !== "string") throw brokenAt(path, line, text.problem);
      prompts.push({ text, line });
    }
  }
  if (prompts.length === 0) throw new InputError(`${path} is empty. Write a {"prompt": …} on each line.`);
  return prompts;
}
