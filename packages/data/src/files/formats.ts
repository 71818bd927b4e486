import { InputError } from "@offramp/base";
import { isColumnName, isTextFieldName, sameName } from "../common/field-names.js";
import type { ReadOptions } from "../common/options.js";
import { follows } from "../common/rules.js";
import { type FileName, peek, readUnpacked } from "./chunks.js";
import { decodeText } from "./text.js";
import { extensionOf, refuseUnsupported } from "./unsupported.js";

/** `json` is an array, or objects that span several lines. */
export type RecordFormat = "json-lines" | "json" | "table" | "parquet";
export type Format = RecordFormat | "text" | "empty";

/** How many characters at the start of a file decide its format and layout. */
export const HEAD_LENGTH = 65_536;

/** Megatron's corpora and C4 name their JSON Lines `.json`. */
const JSON_EXTENSIONS: readonly string[] = [".jsonl", ".ndjson", ".jsonlines", ".json"];
export const TABLE_EXTENSIONS: readonly string[] = [".csv", ".tsv", ".tab"];
const MARKDOWN_EXTENSIONS: readonly string[] = [".md", ".markdown", ".mdx"];
/** The first line is a JSON object, or the start of one that is longer than the head. */
const JSON_LINE = /^\s*\{ *"[^"\n]*" *:[^\n]*(\}[ \t]*\n|$)/;
const JSON_RECORDS = /^\s*(\[\s*)?\{\s*"[^"\n]*"\s*:/;
/** An array, or an object whose first line leaves it open. */
const JSON_OVER_LINES = /^\s*(\[\s*[{"\]]|\{([^\n]*[,[{])?[ \t]*\n(?!\{))/;

export function hasRecordsByName(path: string): boolean {
  return [...JSON_EXTENSIONS, ...TABLE_EXTENSIONS, ".parquet"].includes(extensionOf(path));
}

export function isParquet(head: Buffer): boolean {
  return head.toString("latin1", 0, 5) === "PAR1\x15";
}

/** By the name where that says, and otherwise by the start of the content. */
export async function detectFormat(file: FileName, options: ReadOptions): Promise<Format> {
  const extension = extensionOf(file.path);
  const bytes = readUnpacked(file);
  try {
    const { head, whole } = await peek<Buffer>(bytes, 512, Buffer.concat);
    if (isParquet(head)) return "parquet";
    if (extension === ".parquet" && head.length > 0) {
      refuseUnsupported(file.path, head);
      throw new InputError(`${file.path} does not begin as a Parquet file does. Copy or download it again.`);
    }
    const text = await peek(decodeText(file.path, whole, options.encoding), HEAD_LENGTH, (parts) => parts.join(""));
    return formatOfText(text.head.slice(0, HEAD_LENGTH), extension, options);
  } finally {
    await bytes.return(undefined);
  }
}

function formatOfText(head: string, extension: string, options: ReadOptions): Format {
  if (head.length < HEAD_LENGTH && head.trim() === "") return "empty";
  if (JSON_EXTENSIONS.includes(extension)) return JSON_OVER_LINES.test(head) ? "json" : "json-lines";
  if (TABLE_EXTENSIONS.includes(extension)) return "table";
  if (MARKDOWN_EXTENSIONS.includes(extension)) return "text";
  if (JSON_LINE.test(head)) return "json-lines";
  // Excel saves a table with tabs as `.txt`.
  const [firstLine = ""] = head.trimStart().split("\n", 1);
  const cells = firstLine.replaceAll('"', "").split(/[,;\t|]/);
  const isHeader = cells.filter(isColumnName).length > 1 && cells.every((cell) => cell.split(" ").length <= 3);
  if (isHeader && follows(options, "savedTables")) return "table";
  // The weaker signs count only where there is no name to go by, as in a pipe, or the user has spoken of fields.
  if (extension !== "" && options.textField === undefined) return "text";
  if (JSON_RECORDS.test(head)) return "json";
  return couldBeHeader(cells, options) ? "table" : "text";
}

function couldBeHeader(cells: readonly string[], { textField }: ReadOptions): boolean {
  if (textField !== undefined) return cells.some((cell) => sameName(cell, textField));
  return cells.length > 1 && cells.every((cell) => /^[\w.-]*$/.test(cell)) && cells.some(isTextFieldName);
}
