import { InputError } from "@offramp/base";
import { readDocuments, type TextFile } from "./documents.js";
import type { Fields } from "./entries.js";
import { findName, listNames } from "./field-names.js";
import type { DataFile, Listing, ListingOptions } from "./files.js";
import { detectFormat } from "./formats.js";
import { fewNotices, listSome } from "./notices.js";
import { otherFields, otherFieldsCheck } from "./other-fields.js";
import { withoutPreparedTwice } from "./pair-record.js";
import { type EntryOptions, placeOf, type RecordFile, readEntries, rejectRecord } from "./records.js";
import { DATA_RULES } from "./rules.js";
import { encodingNamed } from "./text.js";
import { guessTextField, missingField, NAME_THE_FIELD, namesIn } from "./text-field.js";

export interface SourceOptions extends ListingOptions {
  /** The field or column that holds a record's text. Default: "text", or the one that plainly does. */
  readonly textField?: string;
  /** Whether the spelling of a special token is text or that token. Default: text, if it is rare. */
  readonly specialTokens?: "text" | "tokens";
  /** Leave out and count the records that cannot be read. Without it, the first one is an `InputError`. */
  readonly skipBadRecords?: boolean;
  /** How many threads may tokenize. The tokens do not depend on it. Default: one for each core. */
  readonly threads?: number;
  /** Hears which field was taken for the text, and what was left out. */
  readonly onNotice?: (message: string) => void;
}

export type SourceText = DataFile & TextFile & { readonly isIndexed: false };
export type SourcePair = DataFile & { readonly isIndexed: true };

export interface Source<Text extends SourceText = SourceText> {
  readonly files: readonly (Text | SourcePair)[];
  /** How many files and folders inside the given folders were left out. */
  readonly ignored: number;
  /** The paths as given, for messages. */
  readonly name: string;
}

/** How many records at the start of a file show which field is the text. */
const SAMPLED_RECORDS = 100;

/**
 * Reads the start of each file that `paths` gave, so that a bad one stops the job before any long work. `metadata` has
 * the fields that the user has been told of already, and gains the others.
 */
export async function findSource(
  options: SourceOptions,
  listing: Listing,
  metadata: Set<string> = new Set(),
): Promise<Source> {
  const { paths, textField, skipBadRecords, cacheDir, rules } = options;
  const name = paths.length > 3 ? `${paths[0]} and ${paths.length - 1} more` : paths.join(", ");
  const onNotice = fewNotices(options.onNotice, "More files have a title.");
  const guessedFields = new Set(["text"]);
  const files: (SourceText | SourcePair)[] = [];
  const told = metadata.size;
  let anyText = false;
  for (const listed of rules === 1 ? listing.files : await withoutPreparedTwice(listing.files, options.onNotice)) {
    if (listed.isIndexed) {
      files.push({ ...listed, isIndexed: true });
      anyText = true;
      continue;
    }
    const { path } = listed;
    const format = await detectFormat(listed, textField);
    const hasRecords = format !== "text" && format !== "empty";
    const field = hasRecords
      ? await findField({ ...listed, format }, { textField, skipBadRecords, cacheDir, onNotice }, metadata)
      : "";
    if (hasRecords && textField === undefined && !guessedFields.has(field.toLowerCase())) {
      guessedFields.add(field.toLowerCase());
      options.onNotice?.(
        `${path}: the text is taken from the field ${JSON.stringify(field)}. \`textField\` names another.`,
      );
    }
    const file: SourceText = { ...listed, isIndexed: false, format, field };
    files.push(file);
    const content = hasRecords ? await contentOf(file, options) : format;
    if (content === "text") anyText = true;
    else if (!listed.inFolder) {
      throw new InputError(
        content === "empty"
          ? `${path} is empty: it holds no text${hasRecords ? ` in a field ${JSON.stringify(field)}` : ""}. Name a file that does.`
          : `${path} has no text but in bad records. The first is ${content.firstBad}`,
      );
    }
  }
  if (!anyText) throw new InputError(`Every file in ${name} is empty. Name a file or folder that holds text.`);
  if (metadata.size > told) {
    const names = listSome(
      [...metadata].slice(told).map((field) => JSON.stringify(field)),
      30,
    );
    options.onNotice?.(`These fields are taken for metadata, and not read: ${names}.`);
  }
  return { files, ignored: listing.ignored, name };
}

/** Adds the names of the other fields to `metadata`, or refuses one that is more than that. */
async function findField(
  file: RecordFile,
  options: EntryOptions & { readonly skipBadRecords?: boolean },
  metadata: Set<string>,
): Promise<string> {
  const { textField } = options;
  const isChecked = textField === undefined && file.rules !== 1;
  const sample: Fields[] = [];
  const lines: number[] = [];
  for await (const entries of readEntries(file, {
    ...options,
    onlyField: isChecked ? undefined : (textField ?? "text"),
  })) {
    for (const { line, fields, problem } of entries) {
      if (sample.length === SAMPLED_RECORDS) break;
      if (!fields) rejectRecord(file, line, problem, options);
      else lines[sample.push(fields) - 1] = line;
    }
    if (sample.length === SAMPLED_RECORDS) break;
  }
  if (sample.length === 0) return textField ?? "text";
  const names = namesIn(sample);
  const field = textField === undefined ? guessTextField(sample) : findName(names, textField);
  if (field !== undefined) {
    const check = otherFieldsCheck(file, field);
    for (const [at, fields] of isChecked ? sample.entries() : []) {
      if (findName(Object.keys(fields), field) === undefined) continue;
      check(fields, lines[at] as number);
      for (const name of otherFields(fields, field)) metadata.add(name);
    }
    return field;
  }
  const [firstLine = 0] = lines;
  const remedy = file.format === "table" ? `${NAME_THE_FIELD} A table needs a header row.` : NAME_THE_FIELD;
  throw new InputError(
    textField === undefined
      ? `${placeOf(file, firstLine)}: it is not plain which field of the record is the text. ${listNames(names)}. ${remedy}`
      : `${placeOf(file, firstLine)}: ${missingField(textField, names, remedy)}`,
  );
}

async function contentOf(
  file: TextFile,
  { textField, skipBadRecords, cacheDir }: SourceOptions,
): Promise<"text" | "empty" | { firstBad: string }> {
  let firstBad: string | undefined;
  const onSkip = ({ message }: { message: string }): void => {
    firstBad ??= message;
  };
  for await (const pieces of readDocuments(file, { textField, skipBadRecords, cacheDir, onSkip })) {
    if (pieces.some(({ text }) => text !== "")) return "text";
  }
  return firstBad === undefined ? "empty" : { firstBad };
}

/** All that decides which documents are read from files of a given content, and nothing else. */
export function readingKey(
  files: readonly SourceText[],
  { textField, skipBadRecords = false, specialTokens, rules = DATA_RULES }: Omit<SourceOptions, "paths">,
): unknown {
  const layouts = files.map(({ format, field, encoding = "utf-8" }) => [format, field, encodingNamed(encoding)]);
  return [layouts, textField, skipBadRecords, specialTokens, rules];
}

/** In order: each indexed dataset alone, and the text files between them together. */
export function runsOf<Text extends SourceText>(files: readonly (Text | SourcePair)[]): (Text[] | SourcePair)[] {
  const runs: (Text[] | SourcePair)[] = [];
  for (const file of files) {
    const last = runs.at(-1);
    if (file.isIndexed) runs.push(file);
    else if (Array.isArray(last)) last.push(file);
    else runs.push([file]);
  }
  return runs;
}
