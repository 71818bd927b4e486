import { InputError } from "@offramp/base";
import { findName, listNames } from "../common/field-names.js";
import { fewNotices, listQuoted } from "../common/messages.js";
import { encodingNamed, inTurn, type OnBytes, type ReadOptions } from "../common/options.js";
import { DATA_RULES, follows } from "../common/rules.js";
import { detectFormat } from "../files/formats.js";
import type { DataFile, Listing } from "../files/listing.js";
import { readDocuments, type TextFile } from "../records/documents.js";
import type { RecordFile } from "../records/entries.js";
import { checksOtherFields, otherFields, otherFieldsCheck } from "../records/other-fields.js";
import { type DataRecord, placeOf, recordsOf, SAMPLED_RECORDS } from "../records/records.js";
import { guessTextField, missingField, NAME_THE_FIELD } from "../records/text-field.js";
import { contentHash, withoutPreparedTwice } from "../tokens/pair.js";

/** A file with its format and, if it has records, the field of their text. A token pair has the format "text". */
export type SourceFile = DataFile & TextFile;
export type HashedFile = SourceFile & { readonly hash: string };

export function nameOf({ paths }: Pick<Listing, "paths">): string {
  return paths.length > 3 ? `${paths[0]} and ${paths.length - 1} more` : paths.join(", ");
}

/**
 * Reads the start of each file, so that a bad one stops the job before any long work. `metadata` has the fields that the
 * user has been told of already, and gains the others.
 */
export async function inspectFiles(
  listing: Listing,
  options: ReadOptions,
  metadata: Set<string> = new Set(),
): Promise<SourceFile[]> {
  const { textField, onNotice } = options;
  const onTitle = fewNotices(options, "More files have a title.");
  const guessedFields = new Set(["text"]);
  const told = metadata.size;
  let anyText = false;
  const distinct = follows(options, "readOnce") ? await withoutPreparedTwice(listing.files, options) : listing.files;
  const files = await inTurn(distinct, async (listed) => {
    const { path } = listed;
    const format = listed.isIndexed ? "text" : await detectFormat(listed, options);
    const hasRecords = format !== "text" && format !== "empty";
    const field = hasRecords ? await findField({ ...listed, format }, { ...options, onNotice: onTitle }, metadata) : "";
    if (hasRecords && textField === undefined && !guessedFields.has(field.toLowerCase())) {
      guessedFields.add(field.toLowerCase());
      onNotice?.(`${path}: the text is taken from the field ${JSON.stringify(field)}. \`textField\` names another.`);
    }
    const file = { ...listed, format, field };
    const content = hasRecords ? await contentOf(file, options) : format;
    anyText ||= content === "text";
    if (content === "text" || listed.inFolder) return file;
    throw new InputError(
      content === "empty"
        ? `${path} is empty: it holds no text${hasRecords ? ` in a field ${JSON.stringify(field)}` : ""}. Name a file that does.`
        : `${path} has no text but in bad records. The first is ${content.firstBad}`,
    );
  });
  if (!anyText)
    throw new InputError(`Every file in ${nameOf(listing)} is empty. Name a file or folder that holds text.`);
  const untold = [...metadata].slice(told);
  if (untold.length > 0) onNotice?.(`These fields are taken for metadata, and not read: ${listQuoted(untold)}.`);
  return files;
}

/** Adds the names of the other fields to `metadata`, or refuses one that is more than that. */
async function findField(file: RecordFile, options: ReadOptions, metadata: Set<string>): Promise<string> {
  const { textField } = options;
  const isChecked = checksOtherFields(options);
  const onlyField = isChecked ? undefined : (textField ?? "text");
  const records: DataRecord[] = [];
  for await (const record of recordsOf(file, { ...options, onlyField })) {
    if (records.push(record) === SAMPLED_RECORDS) break;
  }
  if (!records[0]) return textField ?? "text";
  const sample = records.map(({ fields }) => fields);
  const names = [...new Set(sample.flatMap(Object.keys))];
  const field = textField === undefined ? guessTextField(sample, names) : findName(names, textField);
  if (field === undefined) {
    const remedy = file.format === "table" ? `${NAME_THE_FIELD} A table needs a header row.` : NAME_THE_FIELD;
    const problem =
      textField === undefined
        ? `it is not plain which field of the record is the text. ${listNames(names)}. ${remedy}`
        : missingField(textField, names, remedy);
    throw new InputError(`${placeOf(file, records[0].line)}: ${problem}`);
  }
  const check = otherFieldsCheck(field);
  for (const record of isChecked ? records : []) {
    if (findName(Object.keys(record.fields), field) === undefined) continue;
    check(record);
    for (const name of otherFields(record.fields, field)) metadata.add(name);
  }
  return field;
}

async function contentOf(file: TextFile, options: ReadOptions): Promise<"text" | "empty" | { firstBad: string }> {
  let firstBad: string | undefined;
  const onSkip = (message: string): void => {
    firstBad ??= message;
  };
  for await (const pieces of readDocuments(file, { ...options, onSkip })) {
    if (pieces.some(({ text }) => text !== "")) return "text";
  }
  return firstBad === undefined ? "empty" : { firstBad };
}

export function hashFiles(files: readonly SourceFile[], onBytes: OnBytes): Promise<HashedFile[]> {
  return inTurn(files, async (file) => ({ ...file, hash: await contentHash(file, onBytes) }));
}

/** All that decides which documents are read from text files of a given content, and nothing else. */
export function readingKey(files: readonly SourceFile[], options: ReadOptions): unknown {
  const { textField, skipBadRecords = false, specialTokens, rules = DATA_RULES, encoding = "utf-8" } = options;
  const layouts = files
    .filter(({ isIndexed }) => !isIndexed)
    .map(({ format, field }) => [format, field, encodingNamed(encoding)]);
  return [layouts, textField, skipBadRecords, specialTokens, rules];
}

/** In order: each token pair alone, and the text files between them together. */
export function runsOf<File extends DataFile>(files: readonly File[]): [File, ...File[]][] {
  const runs: [File, ...File[]][] = [];
  for (const file of files) {
    const last = runs.at(-1);
    if (last && !last[0].isIndexed && !file.isIndexed) last.push(file);
    else runs.push([file]);
  }
  return runs;
}
