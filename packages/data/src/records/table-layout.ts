import { type Options, parse } from "csv-parse/sync";
import { isColumnName, isTextFieldName, sameName } from "../common/field-names.js";
import type { ReadOptions } from "../common/options.js";
import { follows } from "../common/rules.js";

interface TableLayout {
  readonly delimiter: string;
  /** How many rows lie above the header, blank ones included. */
  readonly headerRow: number;
  /** Whether spaces around a delimiter only set the cells apart, as in `1, "The owl"`. */
  readonly isPadded: boolean;
}

/** A quote inside a cell is data, and rows of the wrong width are reported by us, with their line. */
export const CSV_DIALECT: Options = { record_delimiter: "\n", relax_quotes: true, relax_column_count: true };

const DELIMITERS: readonly string[] = [",", ";", "\t", "|"];
/** Text never holds it, so a table of one column keeps its commas, quoted or not. */
const NO_DELIMITER = "\r";
/** Up to three words, as a column is named. */
const NAME = /^[\p{L}_][\p{L}\p{N}_.-]*( [\p{L}\p{N}_()]+){0,2}$/u;
const ROWS_COMPARED = 50;
const MOST_TITLE_ROWS = 10;

export function isBlank(cell: string): boolean {
  return cell.trim() === "";
}

/** Tries each delimiter on the start of a table. The best gives a known header, several columns, and even rows. */
export function findLayout(head: string, options: ReadOptions): TableLayout {
  const [{ textField }, isLenient] = [options, follows(options, "savedTables")];
  const isKnown = (cell: string): boolean =>
    textField === undefined ? (isLenient ? isColumnName : isTextFieldName)(cell) : sameName(cell, textField);
  const candidates = DELIMITERS.map((delimiter) => {
    // The head may end inside a quoted cell, which is no error here.
    const rowsOf = (ltrim: boolean): string[][] =>
      parse(head, { ...CSV_DIALECT, delimiter, ltrim, to: ROWS_COMPARED, skip_records_with_error: true });
    const untrimmed = rowsOf(false);
    const isPadded = isLenient && delimiter !== "\t" && hasPadding(untrimmed);
    const rows = isPadded ? rowsOf(true) : untrimmed;
    let headerRow = findHeader(rows, isKnown);
    while (isLenient && groupsColumns(rows[headerRow], rows[headerRow + 1], isKnown)) headerRow++;
    const [header = [], ...records] = rows.slice(headerRow).filter((row) => !row.every(isBlank));
    const evenness = records.filter(({ length }) => length === header.length).length / (records.length + 1);
    const score = 4 * Number(header.some(isKnown)) + 2 * Number(header.length > 1) + evenness;
    if (header.length <= 1) return { delimiter: NO_DELIMITER, headerRow, isPadded: false, score };
    return { delimiter, headerRow, isPadded, score };
  });
  return candidates.reduce((best, candidate) => (candidate.score > best.score ? candidate : best));
}

/** A quote follows the space after a delimiter, or a space follows every delimiter of all rows but a title. */
function hasPadding(rows: readonly string[][]): boolean {
  const later = rows.map((row) => row.slice(1).filter((cell) => cell !== "")).filter(({ length }) => length > 0);
  if (later.some((cells) => cells.some((cell) => /^ +"[^"]*"?\s*$/.test(cell)))) return true;
  // A cell that needed quotes may have no space before them.
  const bare = later.filter(([cell], at) => at === 0 || !/[,;|"\n]/.test(cell as string) || cell?.startsWith(" "));
  return later.length > 1 && bare.every(([cell]) => cell?.startsWith(" "));
}

/** Whether `row` only has headings over groups of columns, as merged cells are saved, and `next` has their names. */
function groupsColumns(
  row: readonly string[] | undefined,
  next: readonly string[] | undefined,
  isKnown: (cell: string) => boolean,
): boolean {
  const names = next?.slice(1, next.findLastIndex((cell) => !isBlank(cell)) + 1) ?? [];
  if (!row || !next || names.length === 0 || !names.every((cell) => NAME.test(cell.trim()))) return false;
  const spanned = names.filter((_, at) => isBlank(row[at + 1] ?? "") || row[at + 1] === row[at]).length;
  if (!next.some(isKnown)) return !row.some(isKnown) && 2 * spanned >= names.length;
  return spanned > 0 || !row.some(isKnown);
}

/** A title is narrower than the table, or fills only its first cell, or is set apart from a known header. */
function findHeader(rows: readonly string[][], isKnown: (cell: string) => boolean): number {
  const width = commonest(rows.filter((row) => !row.every(isBlank)).map(({ length }) => length));
  const isTitle = (row: readonly string[]): boolean =>
    row.length < width || row.slice(width > 1 ? 1 : 0).every(isBlank);
  const top = rows.slice(0, MOST_TITLE_ROWS + 1);
  const widest = top.findIndex((row) => !isTitle(row));
  const known = top.findIndex((row) => row.some(isKnown));
  if (known >= 0 && (known <= widest || widest < 0 || width === 1 || rows[known - 1]?.every(isBlank))) return known;
  const firstFilled = rows.findIndex((row) => !row.every(isBlank));
  return widest >= 0 ? widest : Math.max(firstFilled, 0);
}

/** Of equally common values, the last: titles come first. */
function commonest(values: readonly number[]): number {
  const countOf = (value: number): number => values.filter((other) => other === value).length;
  return values.reduce((best, value) => (countOf(value) >= countOf(best) ? value : best), 1);
}
