// Which field of a record holds its text.

import type { JsonRecord } from "@offramp/tokenizer";
import { findName, listNames, OTHER_TEXT_NAMES } from "../common/field-names.js";
import { kindOf } from "./entries.js";

export const NAME_THE_FIELD = "Name the one that holds the text with `textField`.";

/** Two words, or a few characters of a script that is written without spaces. */
const PROSE = /\p{L}\p{P}*\s+\p{P}*\p{L}|\p{Lo}{4}/u;
/** Anything else at the top of a column is more likely the first record of a table that has no header. */
const COLUMN_NAME = /^[\p{L}_][\p{L}\p{N}_.-]*( [\p{L}\p{N}_]+)?$/u;

/**
 * The field named "text"; or else the only one with another usual name; or else the only one that holds prose, if
 * that is most of what the records hold. Undefined if none of those makes it plain.
 */
export function guessTextField(sample: readonly JsonRecord[], names: readonly string[]): string | undefined {
  const named = findName(names, "text");
  if (named !== undefined) return named;

  const valuesOf = (name: string): unknown[] => sample.map((fields) => fields[name]);
  const strings = names.filter((name) => valuesOf(name).some((value) => typeof value === "string"));
  const usual = OTHER_TEXT_NAMES.flatMap((name) => findName(strings, name) ?? []);
  if (usual.length > 0) return usual.length === 1 ? usual[0] : undefined;

  const worded = strings.filter((name) => sizeOf(valuesOf(name)) > 0);
  const isProse = (value: unknown): boolean => typeof value === "string" && PROSE.test(value.slice(0, 1000));
  const [only, another] = worded.length === 1 ? worded : worded.filter((name) => valuesOf(name).some(isProse));
  if (only === undefined || another !== undefined || !names.every((name) => COLUMN_NAME.test(name))) return undefined;
  return 2 * sizeOf(valuesOf(only)) > sizeOf(sample) ? only : undefined;
}

/** The characters of all the strings in a value, apart from numbers and dates. */
export function sizeOf(value: unknown): number {
  if (typeof value === "string") return /\p{L}/u.test(value) ? value.length : 0;
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return 0;
  return Object.values(value).reduce((sum: number, inner) => sum + sizeOf(inner), 0);
}

/** A field's text, or what is wrong with it. `whenNull` is what null stands for, if it is allowed. */
export function textOf(
  fields: JsonRecord,
  field: string,
  remedy: string,
  whenNull?: string,
): string | { problem: string } {
  const name = Object.hasOwn(fields, field) ? field : findName(Object.keys(fields), field);
  if (name === undefined) return { problem: missingField(field, Object.keys(fields), remedy) };
  const text = fields[name] ?? whenNull;
  if (typeof text !== "string") {
    return {
      problem: `the field ${JSON.stringify(name)} is ${kindOf(text)}, not a string. Mend the record. ${remedy}`,
    };
  }
  const half = /\p{Surrogate}/u.exec(text);
  if (!half) return text;
  return {
    problem: `the text holds ${JSON.stringify(half[0])}, which is half of a character. Mend or remove the record.`,
  };
}

export function missingField(field: string, names: readonly string[], remedy: string): string {
  return `the record has no field ${JSON.stringify(field)}. ${listNames(names)}. ${remedy}`;
}
