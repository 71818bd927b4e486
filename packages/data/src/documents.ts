import { setImmediate } from "node:timers/promises";
import { peek } from "./chunks.js";
import { isNamedJsonLines, looksLikeJsonLines } from "./formats.js";
import { readRecords } from "./json-lines.js";
import type { OnBytes } from "./progress.js";
import { readText } from "./text.js";

/** What every reader yields: a document, or a part of a long one. An empty document is one piece with no text. */
export interface Piece {
  readonly text: string;
  readonly endsDocument: boolean;
  /** The record's line, in a file that has records. */
  readonly line?: number;
}

const PIECE_LENGTH = 65_536;

/** A file with no text gives one empty document. */
export async function* readDocuments(path: string, textField: string, onBytes?: OnBytes): AsyncGenerator<Piece> {
  const { head, whole } = await peek(readText(path, onBytes), PIECE_LENGTH, (parts) => parts.join(""));
  if (head.length < PIECE_LENGTH && head.trim() === "") {
    yield { text: "", endsDocument: true };
  } else if (isNamedJsonLines(path) || looksLikeJsonLines(head.slice(0, PIECE_LENGTH))) {
    for await (const records of readRecords(path, whole, textField)) {
      for (const { text, line } of records) {
        if (text.length <= PIECE_LENGTH) yield { text, endsDocument: true, line };
        else yield* cutIntoPieces([text], line);
      }
    }
  } else {
    yield* cutIntoPieces(whole);
  }
}

/** The cuts depend on the text alone, not on how it was stored, so neither does a tokenizer trained on the pieces. */
async function* cutIntoPieces(chunks: AsyncIterable<string> | string[], line?: number): AsyncGenerator<Piece> {
  let rest = "";
  for await (const chunk of chunks) {
    rest += chunk;
    while (rest.length > PIECE_LENGTH) {
      const end = endOfPiece(rest.slice(0, PIECE_LENGTH));
      yield { text: rest.slice(0, end), endsDocument: false, line };
      rest = rest.slice(end);
      await setImmediate();
    }
  }
  yield { text: rest, endsDocument: true, line };
}

/** Before the last space or, failing that, anywhere but inside a surrogate pair. */
function endOfPiece(text: string): number {
  const space = text.lastIndexOf(" ");
  if (space > 0) return space;
  return /[\ud800-\udbff]/.test(text.slice(-1)) ? text.length - 1 : text.length;
}
