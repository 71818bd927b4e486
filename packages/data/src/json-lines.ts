import { formatCount } from "@offramp/base";
import { type Entry, isFields, kindOf, LONGEST_RECORD } from "./entries.js";
import { DAMAGE, NOT_TEXT } from "./text.js";

const ONE_A_LINE = "JSON Lines has one whole object on each line";
const TOO_LONG =
  `the line has over ${formatCount(LONGEST_RECORD)} characters. ` +
  "Split the record, or save its text as a plain text file.";

/** Blank lines are not records. */
export async function* readJsonLines(chunks: AsyncIterable<string>): AsyncGenerator<Entry[]> {
  let line = 0;
  const parse = (lines: readonly string[]): Entry[] => {
    const entries: Entry[] = [];
    for (const source of lines) {
      line++;
      // Trimming also removes the byte order marks that joining files leaves at the starts of lines.
      const json = source.trim();
      if (json !== "") entries.push(entryOf(json, line));
    }
    return entries;
  };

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

function entryOf(json: string, line: number): Entry {
  if (json.includes(DAMAGE)) return { line, problem: NOT_TEXT };
  if (json === "{")
    return { line, problem: `this object spans several lines. ${ONE_A_LINE}; \`jq -c .\` converts it.` };
  try {
    const fields: unknown = JSON.parse(json);
    return isFields(fields) ? { line, fields } : { line, problem: `this is ${kindOf(fields)}. ${ONE_A_LINE}.` };
  } catch (error) {
    const problem = `this is not valid JSON (${(error as Error).message}). ${ONE_A_LINE}; mend or remove this one.`;
    return { line, problem };
  }
}
