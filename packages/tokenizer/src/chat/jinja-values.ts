// A template's values as Python prints and compares them. A model was trained on what Python wrote, such as `True` and
// `{'a': None}`, where @huggingface/jinja writes `true` and `{"a": null}`.

/** One of the library's. A list's `value` is an array of these, and a mapping's is a Map of them. */
export interface Value {
  readonly type: string;
  readonly value: unknown;
  __bool__(): { readonly value: boolean };
}

/** The arguments of Python's `json.dumps`. */
export interface JsonStyle {
  readonly ensureAscii: boolean;
  readonly indent: number | undefined;
  readonly separators: readonly string[] | undefined;
  readonly sortKeys: boolean;
}

/** Throws if a text of that length is too long. It is asked before the text is made. */
export type LengthCheck = (length: number) => void;

const ESCAPES: Readonly<Record<string, string>> = { "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t" };
const hex = (code: number, digits: number): string => code.toString(16).padStart(digits, "0");

function quoted(text: string): string {
  const quote = text.includes("'") && !text.includes('"') ? '"' : "'";
  // Python also escapes private and unassigned characters. They stay, because the chat encoder marks text with some.
  const escaped = text.replace(/[\\\p{Cc}\p{Cf}\p{Cs}]|(?! )\p{Z}/gu, (character) => {
    const code = character.codePointAt(0) as number;
    return (
      ESCAPES[character] ??
      (code < 256 ? `\\x${hex(code, 2)}` : code < 65536 ? `\\u${hex(code, 4)}` : `\\U${hex(code, 8)}`)
    );
  });
  return quote + escaped.replaceAll(quote, `\\${quote}`) + quote;
}

function float(number: number): string {
  const [digits, exponent] = number.toExponential().split("e");
  if (Number(exponent) < -4 || Number(exponent) >= 16) return `${digits}e${exponent?.replace(/\b\d$/, "0$&")}`;
  return Number.isInteger(number) ? number.toFixed(1) : String(number);
}

function scalar({ type, value }: Value, json: JsonStyle | undefined): string {
  if (type === "FloatValue") return float(value as number);
  if (typeof value === "number") return String(value);
  if (typeof value === "function") throw new Error("it prints a function");
  if (typeof value === "string") return string(value, json);
  if (json) return JSON.stringify(value ?? null);
  return typeof value === "boolean" ? (value ? "True" : "False") : type === "NullValue" ? "None" : "Undefined";
}

function string(text: string, json: JsonStyle | undefined): string {
  if (!json) return quoted(text);
  const written = JSON.stringify(text);
  return json.ensureAscii ? written.replace(/[^ -~]/g, (unit) => `\\u${hex(unit.charCodeAt(0), 4)}`) : written;
}

/**
 * Python's `str` or, with a style, its `json.dumps`. A list may hold one value many times over, so its text can be
 * vastly larger than it is.
 */
export function textOf(root: Value, check: LengthCheck, json?: JsonStyle): string {
  if (!json && typeof root.value === "string") return root.value;
  if (!json && root.type === "UndefinedValue") return "";
  const indent = json?.indent;
  const [comma = indent === undefined ? ", " : ",", colon = ": "] = json?.separators ?? [];
  let text = "";
  function write(piece: string): void {
    check(text.length + piece.length);
    text += piece;
  }
  function newLine(depth: number): void {
    if (indent === undefined) return;
    check(indent * depth);
    write(`\n${" ".repeat(Math.max(0, indent * depth))}`);
  }
  function visit(one: Value, depth: number): void {
    const { type, value } = one;
    if (!Array.isArray(value) && !(value instanceof Map)) return void write(scalar(one, json));
    const isMapping = value instanceof Map;
    const entries: [unknown, Value][] = [...value.entries()];
    if (isMapping && json?.sortKeys) entries.sort(([a], [b]) => (String(a) < String(b) ? -1 : 1));
    const brackets = isMapping ? "{}" : type === "TupleValue" && !json ? "()" : "[]";
    write(brackets.charAt(0));
    for (const [at, [key, item]] of entries.entries()) {
      if (at > 0) write(comma);
      newLine(depth + 1);
      if (isMapping) write(string(String(key), json) + colon);
      visit(item, depth + 1);
    }
    if (entries.length > 0) newLine(depth);
    write(brackets.charAt(1));
  }
  visit(root, 0);
  return text;
}

/** Python's `==`, which compares lists and mappings by their contents, and never a string with a number. */
export function areEqual(one: Value, other: Value | undefined): boolean {
  const [a, b] = [one.value, other?.value];
  if (Array.isArray(a) && Array.isArray(b))
    return a.length === b.length && a.every((item, at) => areEqual(item, b[at]));
  if (a instanceof Map && b instanceof Map) {
    return a.size === b.size && [...a].every(([key, item]) => areEqual(item, b.get(key)));
  }
  const plain = (value: unknown): unknown => (typeof value === "boolean" ? Number(value) : value);
  return plain(a) === plain(b) && (a !== undefined || one.type === other?.type);
}
