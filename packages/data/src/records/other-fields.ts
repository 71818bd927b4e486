// When records are read as plain text, every field but the text has to be plainly metadata.

import { InputError } from "@offramp/base";
import type { JsonRecord } from "@offramp/tokenizer";
import { OTHER_TEXT_NAMES, sameName } from "../common/field-names.js";
import { isMetadata, wordsOf } from "../common/metadata.js";
import type { ReadOptions } from "../common/options.js";
import { follows } from "../common/rules.js";
import { roleInName } from "../files/dataset-folder.js";
import { type DataRecord, placeOf } from "./records.js";
import { sizeOf } from "./text-field.js";

/** Beside a field with a usual name for a document, these only describe it. */
const DESCRIBES =
  /(^| )(title|name|category|categories|topics?|tags|keywords|genre|domain|type|kind|labels?|score|rating|remarks?|notes?|status)$/;
/** These are what the record teaches, even if they hold only a number. */
const ANSWERS = /(^| )(answers?|outputs?|responses?|reply|completion|target|result|solution)$/;

const hasValue = (value: unknown): boolean => (value ?? "") !== "";

/** The fields that hold something, other than `textField`. */
export function otherFields(fields: JsonRecord, textField: string): string[] {
  return Object.keys(fields).filter((name) => !sameName(name, textField) && hasValue(fields[name]));
}

/** A user who names the text's field has chosen against the rest. */
export const checksOtherFields = (options: ReadOptions): boolean =>
  options.textField === undefined && follows(options, "onlyMetadata");

/** Refuses records that a field divides into splits, since the held-out ones would be taken with the others. */
export function splitFieldCheck(remedy: string): (fields: JsonRecord, place: string) => void {
  const seen = new Map<boolean, unknown>();
  return (fields, place) => {
    const [name, value] = Object.entries(fields).find(([name]) => /^(split|set|partition)$/i.test(name.trim())) ?? [];
    const role = typeof value === "string" ? roleInName(value) : undefined;
    if (role === undefined || seen.set(role === "train", value).size < 2) return;
    const values = [...seen.values()].map((each) => JSON.stringify(each)).join(" and ");
    throw new InputError(
      `${place}: the field ${JSON.stringify(name)} puts records in both ${values}. Save each split as a file of its ` +
        `own, such as train.jsonl and test.jsonl, or use all of them alike with ${remedy.replace("FIELD", name as string)}.`,
    );
  };
}

/** Refuses a record of which more than metadata would be lost if only `textField` were read. */
export function otherFieldsCheck(textField: string): (record: DataRecord) => void {
  const isDocument = ["text", ...OTHER_TEXT_NAMES].some((name) => sameName(name, textField));
  const kinds = new Map<string, "metadata" | "answer" | "other">();
  const kindOf = (name: string): "metadata" | "answer" | "other" => {
    if (sameName(name, textField) || isMetadata(name) || (isDocument && DESCRIBES.test(wordsOf(name))))
      return "metadata";
    return ANSWERS.test(wordsOf(name)) ? "answer" : "other";
  };
  const checkSplit = splitFieldCheck(`\`textField\` ${JSON.stringify(textField)}`);
  return ({ fields, file, line }) => {
    checkSplit(fields, placeOf(file, line));
    const lost = Object.keys(fields).find((name) => {
      if (!kinds.has(name)) kinds.set(name, kindOf(name));
      const kind = kinds.get(name);
      return kind !== "metadata" && (kind === "answer" ? hasValue(fields[name]) : holdsWords(fields[name]));
    });
    if (lost === undefined) return;
    const text = JSON.stringify(textField);
    throw new InputError(
      `${placeOf(file, line)}: as plain text, only the field ${text} would be read, and ${JSON.stringify(lost)} would be ` +
        `lost. If that is meant, give \`textField\` ${text}. Otherwise join them into one field or, for prompts and ` +
        "replies, use finetune with `promptField` and `replyField`.",
    );
  };
}

/** Tables spell their booleans, their missing values and their times. */
function holdsWords(value: unknown): boolean {
  const isSpelt = typeof value === "string" && /^\s*(true|false|n\/?a|nan|null|none|[\d\s:.,+/TZe-]+)\s*$/i.test(value);
  return !isSpelt && sizeOf(value) > 0;
}
