import type { JsonRecord } from "@offramp/tokenizer";
import type { FileName } from "../files/chunks.js";
import type { Format } from "../files/formats.js";
import { readText } from "../files/text.js";
import type { EntryOptions } from "./entries.js";
import { checksOtherFields, otherFieldsCheck } from "./other-fields.js";
import { readEntries, rejectRecord } from "./records.js";
import { NAME_THE_FIELD, textOf } from "./text-field.js";

export interface TextFile extends FileName {
  readonly format: Format;
  /** Which field holds the text, if the format has records. */
  readonly field: string;
}

/** A document, or a part of a long one. An empty document is one piece with no text. */
export interface Piece {
  readonly text: string;
  readonly endsDocument: boolean;
  /** The record's line, in a file that has records. */
  readonly line?: number;
}

const PIECE_LENGTH = 65_536;

/** A few pieces at a time. A file with no text gives one empty document. */
export async function* readDocuments(file: TextFile, options: EntryOptions): AsyncGenerator<Piece[]> {
  const { format, field } = file;
  if (format === "text" || format === "empty") {
    let rest = "";
    for await (const chunk of readText(file, options.encoding, options.onBytes)) {
      const pieces: Piece[] = [];
      rest = cutPieces(rest + chunk, pieces);
      yield pieces;
    }
    yield [{ text: format === "empty" ? "" : rest, endsDocument: true }];
    return;
  }
  const records = { ...file, format };
  const check = checksOtherFields(options) ? otherFieldsCheck(field) : undefined;
  for await (const entries of readEntries(records, { ...options, onNotice: undefined, onlyField: field })) {
    const pieces: Piece[] = [];
    for (const { line, fields, problem } of entries) {
      const text = fields ? textOf(fields, field, NAME_THE_FIELD, "") : { problem };
      if (typeof text !== "string") {
        rejectRecord(records, line, text.problem, options);
        continue;
      }
      check?.({ fields: fields as JsonRecord, file: records, line });
      pieces.push({ text: cutPieces(text, pieces, line), endsDocument: true, line });
    }
    yield pieces;
  }
}

/**
 * Adds pieces from the start of `text`, and returns the rest, which fits in one. The cuts depend on the text alone,
 * not on how it was stored, so neither does a tokenizer trained on the pieces.
 */
function cutPieces(text: string, pieces: Piece[], line?: number): string {
  let rest = text;
  while (rest.length > PIECE_LENGTH) {
    const end = endOfPiece(rest.slice(0, PIECE_LENGTH));
    pieces.push({ text: rest.slice(0, end), endsDocument: false, line });
    rest = rest.slice(end);
  }
  return rest;
}

/** Before the last space or, failing that, anywhere but inside a surrogate pair. */
function endOfPiece(text: string): number {
  const space = text.lastIndexOf(" ");
  if (space > 0) return space;
  return /[\ud800-\udbff]/.test(text.slice(-1)) ? text.length - 1 : text.length;
}
