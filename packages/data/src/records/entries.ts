// What the reader of each format gives. Readers yield entries in batches, since a promise for each would cost more
// than reading it.

import type { JsonRecord } from "@offramp/tokenizer";
import type { OnBytes, ReadOptions } from "../common/options.js";
import type { FileName } from "../files/chunks.js";
import type { RecordFormat } from "../files/formats.js";

/** A record, or what is wrong with it. `line` is where it starts, from 1; in Parquet it is the row. */
export type Entry =
  | { readonly line: number; readonly fields: JsonRecord; readonly problem?: undefined }
  | { readonly line: number; readonly fields?: undefined; readonly problem: string };

export interface RecordFile extends FileName {
  readonly format: RecordFormat;
}

export interface EntryOptions extends ReadOptions {
  /** Parquet, which stores its columns apart, reads no other if it has this one. */
  readonly onlyField?: string;
  /** Gives Parquet's values as JSON would hold them. */
  readonly asJson?: boolean;
  /** With `asJson`, undoes what Parquet adds: nulls for members that a nested record lacks, and a float's further digits. */
  readonly asWritten?: boolean;
  readonly onBytes?: OnBytes;
  /** Hears of each bad record that is skipped, with its file, its line, the cause and the remedy. */
  readonly onSkip?: (message: string) => void;
}

/** In characters: well below the longest string that Node can hold. */
export const LONGEST_RECORD = 100_000_000;

export function kindOf(value: unknown): string {
  if (value === null || value === undefined) return "null";
  if (value instanceof Uint8Array) return "bytes that are not UTF-8";
  if (typeof value === "bigint") return "a number";
  return Array.isArray(value) ? "a list" : typeof value === "object" ? "an object" : `a ${typeof value}`;
}
