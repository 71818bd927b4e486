/** What public datasets call their text, when it is not "text". */
export const OTHER_TEXT_NAMES: readonly string[] = ["content", "contents", "body", "document", "raw_content"];
const EXAMPLE_NAMES: readonly string[] = ["prompt", "completion", "messages"];
const COLUMN_NAMES = "conversations instruction input output question answer response reply".split(" ");

/** Letter case and the spaces around a name do not count. */
export function sameName(one: string, other: string): boolean {
  return one.trim().toLowerCase() === other.trim().toLowerCase();
}

/** Whether a cell is a usual name for a column of text, which marks its row as a header. */
export function isTextFieldName(cell: string): boolean {
  return ["text", ...OTHER_TEXT_NAMES, ...EXAMPLE_NAMES].some((name) => sameName(name, cell));
}

/** As `isTextFieldName`, with the usual columns of examples. */
export function isColumnName(cell: string): boolean {
  return isTextFieldName(cell) || COLUMN_NAMES.some((name) => sameName(name, cell));
}

/** An exact match comes first. */
export function findName(names: readonly string[], wanted: string): string | undefined {
  return names.includes(wanted) ? wanted : names.find((name) => sameName(name, wanted));
}

export function listNames(names: readonly string[]): string {
  const shown = names.slice(0, 30).map((name) => JSON.stringify(name.length > 60 ? `${name.slice(0, 60)}…` : name));
  return names.length > 0 ? `Its fields are ${shown.join(", ")}` : "It has no fields";
}
