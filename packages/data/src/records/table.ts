import { CsvError, parse } from "csv-parse";
import { brokenAt } from "../common/messages.js";
import type { ReadOptions } from "../common/options.js";
import { follows } from "../common/rules.js";
import { peek } from "../files/chunks.js";
import { HEAD_LENGTH } from "../files/formats.js";
import { countLineEnds, DAMAGE, NOT_TEXT } from "../files/text.js";
import { type Entry, LONGEST_RECORD } from "./entries.js";
import { CSV_DIALECT, findLayout, isBlank } from "./table-layout.js";

const OPEN_QUOTE =
  'a cell opens with a quote that does not close it. Put the cell in quotes, and write each quote inside as "".';

const STRAY_QUOTES =
  "a quote opens a cell that runs over the next lines, though each of them looks like a row. If the quotes are part " +
  'of the text, put each such cell in quotes and write them as "". If it is one cell, save the table as JSON Lines.';

/** CSV or TSV with a header. Blank rows are not records. */
export async function* readTable(
  chunks: AsyncGenerator<string>,
  path: string,
  options: ReadOptions,
): AsyncGenerator<Entry[]> {
  const { head, whole } = await peek(chunks, HEAD_LENGTH, (parts) => parts.join(""));
  const { delimiter, headerRow, isPadded } = findLayout(head.slice(0, HEAD_LENGTH), options);
  const isChecked = follows(options, "savedTables");
  let header: readonly string[] | undefined;
  let names: readonly string[] = [];
  let hasTitle = false;
  let rows = 0;
  let line = 1;
  let entries: Entry[] = [];

  const takeRow = (cells: readonly string[], raw: string): void => {
    // A stray quote swallows the rows below it, up to the next quote.
    const isWhole = (cell: string): boolean => !cell.includes("\n") || raw.includes(`"${cell.replaceAll('"', '""')}"`);
    if (!cells.every(isWhole)) throw brokenAt(path, line, OPEN_QUOTE);
    if (header && isChecked && swallowsRows(raw, delimiter, header.length)) throw brokenAt(path, line, STRAY_QUOTES);
    if (raw.includes(DAMAGE)) {
      if (!header) throw brokenAt(path, line, NOT_TEXT);
      entries.push({ line, problem: NOT_TEXT });
    } else if (rows++ < headerRow) hasTitle ||= !cells.every(isBlank);
    else if (!header) {
      header = cells;
      names = columnNames(path, line, cells);
      if (hasTitle)
        options.onNotice?.(
          `${path}: the header is on line ${line}. What is above it is taken for a title, and left out.`,
        );
    } else if (!cells.every(isBlank) || raw.includes('"')) entries.push(entryOf(cells, header, names, line));
    line += cells.reduce((sum, cell) => sum + countLineEnds(cell), 1);
  };

  const parser = parse({
    ...CSV_DIALECT,
    delimiter,
    ltrim: isPadded,
    raw: true,
    max_record_size: LONGEST_RECORD,
    on_record(row: unknown): null {
      const { record, raw } = row as { record: string[]; raw: string };
      takeRow(isPadded ? record.map((cell) => unpadded(cell, raw)) : record, raw);
      return null;
    },
  });
  // Each error also reaches the callback of the write that met it.
  parser.on("error", () => {});
  async function* feed(chunk: string | undefined): AsyncGenerator<Entry[]> {
    const error = await new Promise((done) => (chunk === undefined ? parser.end(done) : parser.write(chunk, done)));
    yield entries;
    entries = [];
    if (error) throw error instanceof CsvError ? brokenAt(path, line, OPEN_QUOTE) : error;
  }
  for await (const chunk of whole) yield* feed(chunk);
  yield* feed(undefined);
}

/**
 * Two stray quotes make a well-formed cell of the rows between them. Each of its lines then has the table's width.
 * Prose has commas, though, so with any delimiter but a tab the lines must also have numbers in the same columns.
 */
function swallowsRows(raw: string, delimiter: string, width: number): boolean {
  const row = raw.trim();
  if (width < 2 || !row.includes("\n") || row.includes('""')) return false;
  const lines = raw
    .split("\n")
    .filter((line) => !isBlank(line))
    .map((line) => line.split(delimiter));
  const shapes = lines.map((cells) => cells.map((cell) => (/^\s*[-\d][\d.:/-]*\s*$/.test(cell) ? "0" : "a")).join(""));
  if (lines.length < 2 || lines.some((cells) => cells.length < width || isBlank(cells[0] as string))) return false;
  if (delimiter === "\t") return lines.every(({ length }) => length === width);
  return (
    shapes.every((shape) => shape.startsWith("0")) ||
    shapes.every((shape) => shape.length === width && shape.endsWith("0"))
  );
}

/** The parser drops the spaces before a cell. It would refuse a stray quote if it dropped those after one too. */
function unpadded(cell: string, raw: string): string {
  if (!cell.endsWith(" ") || raw.includes(`"${cell.replaceAll('"', '""')}"`)) return cell;
  return cell.trimEnd().replace(/^"(.*)"$/s, "$1");
}

function columnNames(path: string, line: number, header: readonly string[]): string[] {
  const names = header.map((cell, column) => cell.trim() || `column ${column + 1}`);
  const repeated = names.find((name, column) => names.indexOf(name) < column);
  if (repeated === undefined) return names;
  const problem = `two columns are named ${JSON.stringify(repeated)}. Rename one or, if this is no header, add one.`;
  throw brokenAt(path, line, problem);
}

function entryOf(cells: readonly string[], header: readonly string[], names: readonly string[], line: number): Entry {
  if (!header.slice(cells.length).every(isBlank) || !cells.slice(header.length).every(isBlank)) {
    const problem =
      `the row has ${cells.length} ${cells.length === 1 ? "cell" : "cells"} and the header ${header.length}. ` +
      "Mend or remove it; text that holds the delimiter or a line break needs quotes around it.";
    return { line, problem };
  }
  // Joining files leaves a byte order mark on the second one's header, which trimming removes.
  if (header.length > 1 && header.every((cell, column) => cell.trim() === cells[column]?.trim())) {
    return { line, problem: "the row repeats the header. Remove it, or name the files without joining them." };
  }
  return { line, fields: Object.fromEntries(names.map((name, column) => [name, cells[column] ?? ""])) };
}
