import { formatCount } from "@offramp/base";
import { brokenAt, type Entry, isFields, kindOf, LONGEST_RECORD } from "./entries.js";
import { countLineEnds, DAMAGE, NOT_TEXT } from "./text.js";

/**
 * The items of an array, or objects that follow one another, in any layout. It only finds where each one ends, and
 * leaves the parsing to JSON.parse. A string in an array is a record with that `text`.
 */
export async function* readJsonValues(path: string, chunks: AsyncIterable<string>): AsyncGenerator<Entry[]> {
  const structure = /["{}[\],]/g;
  const stringEnd = /["\\\n]/g;
  let inArray = false;
  let inString = false;
  /** Brackets that are open within the item. */
  let depth = 0;
  /** The part of the item that earlier chunks held, and the line on which that starts. */
  let item = "";
  let line = 1;
  /** Where to go on in the next chunk: 1 if this one ended in a backslash. */
  let resumeAt = 0;

  const itemLine = (): number => line + countLineEnds(item.slice(0, Math.max(item.search(/\S/), 0)));
  const finishItem = (entries: Entry[]): void => {
    const json = item.trim();
    if (json !== "") entries.push(entryOf(json, itemLine()));
    line += countLineEnds(item);
    item = "";
  };

  for await (const chunk of chunks) {
    const entries: Entry[] = [];
    let taken = 0;
    let at = resumeAt;
    const endItem = (end: number): void => {
      item += chunk.slice(taken, end);
      taken = at;
      finishItem(entries);
    };
    while (at < chunk.length) {
      const pattern = inString ? stringEnd : structure;
      pattern.lastIndex = at;
      if (!pattern.test(chunk)) break;
      at = pattern.lastIndex;
      const mark = chunk[at - 1];
      if (mark === "\\") at++;
      else if (mark === '"') inString = !inString;
      else if (mark === "\n") {
        yield entries;
        const stringLine = line + countLineEnds(item + chunk.slice(taken, at - 1));
        throw brokenAt(path, stringLine, "a string is not closed on its line. Mend its quotes.");
      } else if (depth === 0 && (mark === "," || mark === (inArray ? "]" : "["))) {
        if (mark !== ",") inArray = !inArray;
        endItem(at - 1);
      } else if (mark === "{" || mark === "[") depth++;
      else if (mark !== "," && depth > 0 && --depth === 0 && !inArray) endItem(at);
    }
    resumeAt = Math.max(at - chunk.length, 0);
    item += chunk.slice(taken);
    yield entries;
    if (item.length > LONGEST_RECORD) {
      const problem = `this value has over ${formatCount(LONGEST_RECORD)} characters. If it holds the records, make them the file's outermost array.`;
      throw brokenAt(path, itemLine(), problem);
    }
  }
  if (inArray || inString || depth > 0) {
    throw brokenAt(
      path,
      itemLine(),
      "the JSON is cut off, or a bracket is not closed. Copy the file again, or mend it.",
    );
  }
  const entries: Entry[] = [];
  finishItem(entries);
  yield entries;
}

function entryOf(json: string, line: number): Entry {
  if (json.includes(DAMAGE)) return { line, problem: NOT_TEXT };
  try {
    const value: unknown = JSON.parse(json);
    if (typeof value === "string") return { line, fields: { text: value } };
    if (isFields(value)) return { line, fields: value };
    return { line, problem: `this item is ${kindOf(value)}, not an object or a string. Mend or remove it.` };
  } catch (error) {
    return { line, problem: `this item is not valid JSON (${(error as Error).message}). Mend or remove it.` };
  }
}
