import { isUtf8 } from "node:buffer";
import { rmSync } from "node:fs";
import { InputError } from "@offramp/base";
import type { JsonRecord } from "@offramp/tokenizer";
import {
  asyncBufferFromFile,
  type FileMetaData,
  parquetMetadataAsync,
  parquetReadObjects,
  parquetSchema,
} from "hyparquet";
import { compressors } from "hyparquet-compressors";
import { findName } from "../common/field-names.js";
import { type FileName, readChunks, readUnpacked } from "../files/chunks.js";
import { isParquet } from "../files/formats.js";
import { spool } from "../files/spool.js";
import type { Entry, EntryOptions } from "./entries.js";
import { DATE_PARSERS, keepDecimals, plainValue } from "./parquet-values.js";

/** Of unpacked values. A larger row group is decoded in several goes. */
const BYTES_A_READ = 32 * 2 ** 20;
/** The first read is short, because looking at the start of a file needs no more. */
const ROWS_A_BATCH = 256;

/** The library would put replacement marks in place of what is not UTF-8. Such a value stays bytes. */
function stringFromBytes(bytes: Uint8Array | undefined): string | Uint8Array | undefined {
  return bytes && isUtf8(bytes) ? Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString() : bytes;
}

/** Parquet is read from its end, so one that is wrapped in gzip or zstd is unpacked into the cache first. */
export async function* readParquet(file: FileName, options: EntryOptions): AsyncGenerator<Entry[]> {
  const chunks = readChunks(file);
  const { value: head } = await chunks.next();
  await chunks.return(undefined);
  if (isParquet(head)) return yield* readRows(file, options);
  const realPath = await spool(readUnpacked(file, options.onBytes), options.cacheDir);
  try {
    yield* readRows({ path: file.path, realPath }, { ...options, onBytes: undefined });
  } finally {
    rmSync(realPath, { force: true });
  }
}

async function* readRows(
  { path, realPath }: FileName,
  { onlyField, asJson, asWritten, onBytes }: EntryOptions,
): AsyncGenerator<Entry[]> {
  const damaged = (cause: Error): never => {
    throw new InputError(
      `${path} is a damaged or cut-off Parquet file (${cause.message}). Copy it again, or save it as JSON Lines.`,
      { cause },
    );
  };
  const file = await asyncBufferFromFile(realPath);
  const metadata = await parquetMetadataAsync(file).catch(damaged);
  if (asJson) keepDecimals(metadata);
  const schema = parquetSchema(metadata);
  const names = schema.children.map(({ element }) => element.name);
  const column = onlyField === undefined ? undefined : findName(names, onlyField);
  const parsers = { stringFromBytes, ...(asJson && DATE_PARSERS) };
  const reading = { file, metadata, compressors, parsers, useOffsetIndex: true };
  let reported = 0;
  for (const range of rowRanges(metadata)) {
    const columns = column === undefined ? undefined : [column];
    const rows = await parquetReadObjects({ ...reading, ...range, columns }).catch(damaged);
    if (rows.length !== range.rowEnd - range.rowStart) damaged(new Error("rows are missing"));
    for (let first = 0; first < rows.length; first += ROWS_A_BATCH) {
      const batch = rows.slice(first, first + ROWS_A_BATCH);
      const before = range.rowStart + first;
      const done = Math.round((file.byteLength * (before + batch.length)) / Number(metadata.num_rows));
      onBytes?.(done - reported);
      reported = done;
      yield batch.map((fields, row) => ({
        line: before + row + 1,
        fields: asJson ? (plainValue(fields, schema, asWritten) as JsonRecord) : fields,
      }));
    }
  }
}

function* rowRanges({ row_groups: groups }: FileMetaData): Generator<{ rowStart: number; rowEnd: number }> {
  let rowStart = 0;
  for (const group of groups) {
    const rows = Number(group.num_rows);
    const groupEnd = rowStart + rows;
    const rowsARead = Math.ceil(rows / Math.max(Math.ceil(Number(group.total_byte_size) / BYTES_A_READ), 1));
    while (rowStart < groupEnd) {
      const rowEnd = Math.min(rowStart + (rowStart === 0 ? Math.min(ROWS_A_BATCH, rowsARead) : rowsARead), groupEnd);
      yield { rowStart, rowEnd };
      rowStart = rowEnd;
    }
  }
}
