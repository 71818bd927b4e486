// Parquet's values as JSON would hold them, with every digit.

import type { FileMetaData, SchemaTree } from "hyparquet";

/** The library would round a decimal to a float. Without the older of its two markers, it leaves the digits alone. */
export function keepDecimals({ schema }: FileMetaData): void {
  for (const element of schema) {
    if (element.converted_type !== "DECIMAL") continue;
    element.converted_type = undefined;
    element.logical_type = { type: "DECIMAL", precision: element.precision ?? 0, scale: element.scale ?? 0 };
  }
}

/** ISO 8601, from a count of 10^-digits seconds. */
function timestampOf(digits: number): (count: bigint) => string {
  const perSecond = 10n ** BigInt(digits);
  return (count) => {
    const fraction = ((count % perSecond) + perSecond) % perSecond;
    const seconds = new Date(Number((count - fraction) / perSecond) * 1000).toJSON()?.slice(0, -5);
    if (seconds === undefined) return String(count);
    return `${seconds}${`.${String(fraction).padStart(digits, "0")}`.replace(/\.?0*$/, "")}Z`;
  };
}

export const DATE_PARSERS = {
  timestampFromMilliseconds: timestampOf(3),
  timestampFromMicroseconds: timestampOf(6),
  timestampFromNanoseconds: timestampOf(9),
  dateFromDays: (days: number): string => timestampOf(0)(BigInt(days) * 86_400n).replace(/T.*/, ""),
};

/** Decimals, and integers past 2^53, become strings. NaN, which is pandas' missing value, becomes null. */
export function plainValue(value: unknown, node: SchemaTree | undefined, asWritten: boolean = false): unknown {
  if (value === undefined || value === null || Number.isNaN(value)) return null;
  const type = node?.element.logical_type;
  const wrapper = node?.element.converted_type;
  const inner = node?.children[0];
  if (Array.isArray(value) || (ArrayBuffer.isView(value) && !(value instanceof Uint8Array))) {
    const item = wrapper === "LIST" ? (inner?.children[0] ?? inner) : node;
    return Array.from(value as unknown[], (each) => plainValue(each, item, asWritten));
  }
  if (type?.type === "DECIMAL") return decimalOf(value as bigint | number | string | Uint8Array, type.scale);
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (asWritten && typeof value === "number" && node?.element.type === "FLOAT")
    return [6, 7, 8, 9].map((digits) => Number(value.toPrecision(digits))).find((near) => Math.fround(near) === value);
  if (typeof value !== "object" || value instanceof Uint8Array) return value;
  const nodeOf = (name: string): SchemaTree | undefined =>
    wrapper === "MAP" ? inner?.children[1] : node?.children.find(({ element }) => element.name === name);
  const members = Object.entries(value).map(([name, each]) => [name, plainValue(each, nodeOf(name), asWritten)]);
  // A struct has the members of all rows, so every tool call would get the arguments of every other.
  const isPadded = asWritten && node?.path.length !== 0 && wrapper !== "MAP";
  return Object.fromEntries(members.filter(([, each]) => each !== null || !isPadded));
}

/** It is stored as an integer, or as the big-endian bytes of one, which may have been taken for text. */
function decimalOf(stored: bigint | number | string | Uint8Array, scale: number): string {
  const bytes = typeof stored === "string" || typeof stored === "object" ? Buffer.from(stored) : undefined;
  const whole = bytes
    ? BigInt.asIntN(8 * bytes.length, BigInt(`0x0${bytes.toString("hex")}`))
    : BigInt(stored as number);
  const digits = String(whole < 0n ? -whole : whole).padStart(scale + 1, "0");
  return `${whole < 0n ? "-" : ""}${scale > 0 ? `${digits.slice(0, -scale)}.${digits.slice(-scale)}` : digits}`;
}
