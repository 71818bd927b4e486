// What the reader of each format gives. Readers yield entries in batches, since a promise for each would cost more
// than reading it.
import { InputError } from "@offramp/base";

export type Fields = Record<string, unknown>;

/** A record, or what is wrong with it. `line` is where it starts, from 1; in Parquet it is the row. */
export type Entry =
  | { readonly line: number; readonly fields: Fields; readonly problem?: undefined }
  | { readonly line: number; readonly fields?: undefined; readonly problem: string };

/** In characters: well below the longest string that Node can hold. */
export const LONGEST_RECORD = 100_000_000;

/** For damage after which no further record can be found, so that skipping is no remedy. */
export function brokenAt(path: string, line: number, problem: string): InputError {
  return new InputError(`${path}, line ${line}: ${problem}`);
}

export function kindOf(value: unknown): string {
  if (value === null || value === undefined) return "null";
  if (value instanceof Uint8Array) return "bytes that are not UTF-8";
  if (typeof value === "bigint") return "a number";
  return Array.isArray(value) ? "a list" : typeof value === "object" ? "an object" : `a ${typeof value}`;
}

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
