import { InputError } from "@offramp/tokenizer";
import { formatCount } from "./errors.js";

export interface TextRecord {
  /** Empty for a record whose text is "" or null. */
  readonly text: string;
  readonly line: number;
}

/** In characters: well below the longest string that Node can hold. */
const LONGEST_LINE = 100_000_000;
const ONE_A_LINE = "JSON Lines has one whole object on each line";

interface RecordRules {
  readonly wrongFieldRemedy: string;
  /** Whether null counts as an empty text. */
  readonly allowsNull: boolean;
}

const DATA_RULES: RecordRules = {
  wrongFieldRemedy: "Name the one that holds the text with --text-field.",
  allowsNull: true,
};

/** The records of each chunk of text, together. Blank lines are not records. */
export async function* readRecords(
  path: string,
  chunks: AsyncIterable<string>,
  textField: string,
  rules: RecordRules = DATA_RULES,
): AsyncGenerator<TextRecord[]> {
  let line = 0;
  const parse = (lines: readonly string[]): TextRecord[] => {
    const records: TextRecord[] = [];
    for (const source of lines) {
      line++;
      // Trimming also removes the byte order marks that joining files leaves at the starts of lines.
      const json = source.trim();
      if (json === "") continue;
      records.push({ text: textOf(json, textField, rules, (problem) => fail(line, problem)), line });
    }
    return records;
  };
  const fail = (at: number, problem: string): never => {
    throw new InputError(`${path}, line ${at}: ${problem}`);
  };

  let unfinished = "";
  for await (const chunk of chunks) {
    const lines = chunk.split("\n");
    lines[0] = unfinished + lines[0];
    if (lines[0].length > LONGEST_LINE) {
      const limit = formatCount(LONGEST_LINE);
      fail(line + 1, `the line has over ${limit} characters. Split the record, or save its text as a plain text file.`);
    }
    unfinished = lines.pop() as string;
    yield parse(lines);
  }
  yield parse([unfinished]);
}

function textOf(
  json: string,
  textField: string,
  { wrongFieldRemedy, allowsNull }: RecordRules,
  fail: (problem: string) => never,
): string {
  if (json.startsWith("[")) fail(`this is a JSON array. ${ONE_A_LINE}; \`jq -c '.[]'\` converts an array of them.`);
  if (json === "{") fail(`this object spans several lines. ${ONE_A_LINE}; \`jq -c .\` converts it.`);
  let record: unknown;
  try {
    record = JSON.parse(json);
  } catch (error) {
    fail(`this is not valid JSON (${(error as Error).message}). ${ONE_A_LINE}; mend or remove this one.`);
  }
  if (typeof record !== "object" || record === null) fail(`this is ${kindOf(record)}. ${ONE_A_LINE}.`);

  const field = JSON.stringify(textField);
  if (!Object.hasOwn(record, textField)) {
    const names = Object.keys(record).map((name) => JSON.stringify(name));
    const fields = names.length > 0 ? `Its fields are ${names.slice(0, 30).join(", ")}` : "It has no fields";
    fail(`the record has no field ${field}. ${fields}. ${wrongFieldRemedy}`);
  }
  const text = (record as Record<string, unknown>)[textField] ?? (allowsNull ? "" : null);
  if (typeof text !== "string") {
    fail(`the field ${field} is ${kindOf(text)}, not a string. Mend the record. ${wrongFieldRemedy}`);
  }
  const half = /\p{Surrogate}/u.exec(text);
  if (half) fail(`the text holds ${JSON.stringify(half[0])}, which is half of a character. Mend or remove the record.`);
  return text;
}

function kindOf(value: unknown): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "a list" : typeof value === "object" ? "an object" : `a ${typeof value}`;
}
