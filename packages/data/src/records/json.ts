// These only find where each record ends, and leave the rest to JSON.parse. The streaming parsers (stream-json,
// @streamparser/json) give no line and cannot go on past a bad record, and node:readline puts no limit on a line.

import { formatCount, isRecord } from "@offramp/base";
import { brokenAt } from "../common/messages.js";
import { countLineEnds, DAMAGE, NOT_TEXT } from "../files/text.js";
import { type Entry, kindOf, LONGEST_RECORD } from "./entries.js";

const ONE_A_LINE = "JSON Lines has one whole object on each line";
const TOO_LONG =
  `the line has over ${formatCount(LONGEST_RECORD)} characters. ` +
  "Split the record, or save its text as a plain text file.";

/** Blank lines are not records. */
export async function* readJsonLines(chunks: AsyncIterable<string>): AsyncGenerator<Entry[]> {
  let line = 0;
  const parse = (lines: readonly string[]): Entry[] =>
    lines.flatMap((source) => {
      line++;
      // Trimming also removes the byte order marks that joining files leaves at the starts of lines.
      const json = source.trim();
      return json === "" ? [] : entryOfLine(json, line);
    });

  let unfinished = "";
  let isTooLong = false;
  for await (const chunk of chunks) {
    const lines = chunk.split("\n");
    let first = unfinished + lines[0];
    if (!isTooLong && first.length > LONGEST_RECORD) {
      isTooLong = true;
      yield [{ line: line + 1, problem: TOO_LONG }];
    }
    if (isTooLong) first = "";
    if (lines.length > 1) isTooLong = false;
    lines[0] = first;
    unfinished = lines.pop() as string;
    yield parse(lines);
  }
  yield parse([unfinished]);
}

function entryOfLine(json: string, line: number): Entry {
  if (json.includes(DAMAGE)) return { line, problem: NOT_TEXT };
  if (json === "{")
    return { line, problem: `this object spans several lines. ${ONE_A_LINE}; \`jq -c .\` converts it.` };
  try {
    const fields: unknown = JSON.parse(json);
    return isRecord(fields) ? { line, fields } : { line, problem: `this is ${kindOf(fields)}. ${ONE_A_LINE}.` };
  } catch (error) {
    const problem = `this is not valid JSON (${(error as Error).message}). ${ONE_A_LINE}; mend or remove this one.`;
    return { line, problem };
  }
}

/** The items of an array, or objects that follow one another, in any layout. A string is a record with that `text`. */
export async function* readJsonValues(chunks: AsyncIterable<string>, path: string): AsyncGenerator<Entry[]> {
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
    if (json !== "") entries.push(entryOfItem(json, itemLine()));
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

function entryOfItem(json: string, line: number): Entry {
  if (json.includes(DAMAGE)) return { line, problem: NOT_TEXT };
  try {
    const value: unknown = JSON.parse(json);
    if (typeof value === "string") return { line, fields: { text: value } };
    if (isRecord(value)) return { line, fields: value };
    return { line, problem: `this item is ${kindOf(value)}, not an object or a string. Mend or remove it.` };
  } catch (error) {
    return { line, problem: `this item is not valid JSON (${(error as Error).message}). Mend or remove it.` };
  }
}
