import { formatCount, InputError } from "@offramp/base";
import { commonLength } from "./strings.js";

/** Encodes a document that arrives in parts. The results join to `encodeDocument` of the whole. */
export interface DocumentEncoder {
  push(text: string): number[];
  /** Ends the document. The encoder is then ready for another. */
  flush(): number[];
}

const PIECE_LENGTH = 32_768;
/** How much text on each side of a cut is taken into account, and how many places are tried. */
const CONTEXT = 256;
const LONGEST_UNCUT = 2 ** 21;
const WORD_END = /(?<=[\p{L}\p{N}])[^\p{L}\p{N}\p{M}]|(?<=\S)\s/gu;

/**
 * Each piece is encoded behind a little of the one before, whose tokens are dropped. That absorbs whatever a tokenizer
 * does at the start of a text, such as adding a space. Every cut is tried first, and kept only if the tokens on both
 * sides of it are unchanged, so the method needs no knowledge of the kind of tokenizer.
 */
export function createDocumentEncoder(encode: (text: string) => number[]): DocumentEncoder {
  let pending = "";
  /** How many tokens at the start of `pending` have been returned already. */
  let contextTokens = 0;
  let cutNear = PIECE_LENGTH;

  const keep = (text: string, doneTokens: number): void => {
    pending = text;
    contextTokens = doneTokens;
    cutNear = PIECE_LENGTH;
  };

  /** The tokens up to a cut or, if no place near `cutNear` will do, none. */
  const takePiece = (): number[] => {
    const text = pending.slice(0, cutNear + 2 * CONTEXT);
    const whole = encode(text);
    for (const at of placesToCut(text, cutNear)) {
      const context = encode(text.slice(at - CONTEXT, at));
      const across = encode(text.slice(at - CONTEXT));
      // The cut falls after the tokens that the text beyond `at` leaves alone: at `at` itself, if a word ends there.
      const settled = commonLength(context, across);
      const after = across.slice(settled);
      const end = whole.length - after.length;
      if (end < contextTokens || after.some((id, index) => id !== whole[end + index])) continue;
      const ids = whole.slice(contextTokens, end);
      keep(pending.slice(at - CONTEXT), settled);
      return ids;
    }
    cutNear *= 2;
    if (cutNear <= LONGEST_UNCUT) return [];
    throw new InputError(
      `the text runs for over ${formatCount(LONGEST_UNCUT)} characters with no place where this tokenizer ` +
        "can cut it. Break it into lines, or into several documents.",
    );
  };

  return {
    push(text: string): number[] {
      pending += text;
      const ids: number[] = [];
      while (pending.length >= cutNear + 2 * CONTEXT) for (const id of takePiece()) ids.push(id);
      return ids;
    },
    flush(): number[] {
      const ids = encode(pending).slice(contextTokens);
      keep("", 0);
      return ids;
    },
  };
}

/** The ends of words first, since no text further on can matter there. */
function* placesToCut(text: string, from: number): Generator<number> {
  for (const { index } of text.slice(from, from + CONTEXT).matchAll(WORD_END)) yield from + index;
  for (let at = from; at < from + CONTEXT; at++) yield at;
}
