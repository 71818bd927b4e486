import { InputError } from "@offramp/base";
import { type FileName, readUnpacked } from "./chunks.js";
import { brokenAt, type Entry } from "./entries.js";
import { type ListingOptions, listFiles, withoutHeldOut } from "./files.js";
import { detectFormat, type RecordFormat } from "./formats.js";
import { readJsonLines } from "./json-lines.js";
import { readJsonValues } from "./json-values.js";
import type { OnBytes } from "./progress.js";
import { decodeText, NOT_TEXT } from "./text.js";

export interface DataRecord {
  readonly fields: Record<string, unknown>;
  readonly path: string;
  /** Where the record starts, from 1. In Parquet it is the row. */
  readonly line: number;
}

export interface BadRecord {
  readonly path: string;
  readonly line: number;
  /** Names the file, the line, the cause and the remedy. */
  readonly message: string;
}

export interface BadRecordOptions {
  /** Without it, the first bad record is an `InputError`. */
  readonly skipBadRecords?: boolean;
  readonly onSkip?: (record: BadRecord) => void;
}

export interface RecordOptions extends BadRecordOptions, ListingOptions {
  /** A column that the user has named, which helps to find a table's header. */
  readonly textField?: string;
  /** Files of these that lie in a folder of `paths` are left out. */
  readonly heldOut?: readonly string[];
  /** Hears of each file that has no records, as plain text has not, and whether it was found in a folder. */
  readonly onOtherFile?: (path: string, inFolder: boolean) => void;
  /** Hears of a title above a table's header. */
  readonly onNotice?: (message: string) => void;
  /** Undoes what Parquet adds: nulls for the members that a nested record lacks, and a float's further digits. */
  readonly asWritten?: boolean;
}

export interface RecordFile extends FileName {
  readonly format: RecordFormat;
}

export interface EntryOptions extends Pick<RecordOptions, "cacheDir" | "onNotice" | "asWritten"> {
  /** What the user calls the text, which helps to find a table's header. */
  readonly textField?: string;
  /** A format that stores its columns apart need read no other. */
  readonly onlyField?: string;
  /** Gives Parquet's values as JSON would hold them. */
  readonly asJson?: boolean;
  readonly onBytes?: OnBytes;
}

/** Every record of every JSON Lines, JSON, CSV, TSV and Parquet file. Plain text and indexed datasets have none. */
export async function* readRecords(options: RecordOptions): AsyncGenerator<DataRecord> {
  const heldOut = options.heldOut?.length ? (await listFiles({ ...options, paths: options.heldOut })).files : [];
  for (const listed of withoutHeldOut((await listFiles(options)).files, heldOut)) {
    const format = listed.isIndexed ? "text" : await detectFormat(listed, options.textField);
    if (format === "text" || format === "empty") {
      options.onOtherFile?.(listed.path, listed.inFolder);
      continue;
    }
    const file = { ...listed, format };
    for await (const entries of readEntries(file, { ...options, asJson: true })) {
      for (const { line, fields, problem } of entries) {
        if (fields) yield { fields, path: file.path, line };
        else rejectRecord(file, line, problem, options);
      }
    }
  }
}

/** The libraries for tables and Parquet are loaded only when they are needed, so that every command starts quickly. */
export async function* readEntries(file: RecordFile, options: EntryOptions): AsyncGenerator<Entry[]> {
  if (file.format === "parquet") return yield* (await import("./parquet.js")).readParquet(file, options);
  let [hasUtf8, records, damaged, firstDamaged] = [false, 0, 0, 0];
  async function* text(): AsyncGenerator<string> {
    for await (const chunk of decodeText(file, readUnpacked(file, options.onBytes))) {
      hasUtf8 ||= /\P{ASCII}/u.test(chunk);
      yield chunk;
    }
  }
  for await (const entries of await parse(file, text(), options)) {
    const bad = entries.filter(({ problem }) => problem === NOT_TEXT);
    [records, damaged, firstDamaged] = [
      records + entries.length,
      damaged + bad.length,
      firstDamaged || (bad[0]?.line ?? 0),
    ];
    // Skipping is for a stray byte. Here it would drop every record with an accent.
    if (!hasUtf8 && damaged >= Math.max(3, records / 10)) throw brokenAt(file.path, firstDamaged, NOT_TEXT);
    yield entries;
  }
}

async function parse(
  file: RecordFile,
  text: AsyncGenerator<string>,
  { textField, onNotice }: EntryOptions,
): Promise<AsyncGenerator<Entry[]>> {
  const { path, format } = file;
  if (format === "json-lines") return readJsonLines(text);
  if (format === "json") return readJsonValues(path, text);
  return (await import("./table.js")).readTable(file, text, textField, (line) =>
    onNotice?.(`${path}: the header is on line ${line}. What is above it is taken for a title, and left out.`),
  );
}

export function placeOf({ path, format }: RecordFile, line: number): string {
  return `${path}, ${format === "parquet" ? "row" : "line"} ${line}`;
}

export function rejectRecord(file: RecordFile, line: number, problem: string, options: BadRecordOptions): void {
  const message = `${placeOf(file, line)}: ${problem}`;
  if (!options.skipBadRecords) throw new InputError(`${message} \`skipBadRecords\` leaves such records out.`);
  options.onSkip?.({ path: file.path, line, message });
}
