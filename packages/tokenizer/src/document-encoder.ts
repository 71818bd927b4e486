import { InputError } from "./errors.js";

/** Encodes a document that arrives in parts. The results join to `encodeDocument` of the whole. */
export interface DocumentEncoder {
  push(text: string): number[];
  /** Ends the document. The encoder is then ready for another. */
  flush(): number[];
}

const PIECE_LENGTH = 32_768;
/** How much text on each side of a cut is taken into account. */
const CONTEXT = 256;
const LONGEST_UNCUT = 2_000_000;
const WORD_END = /(?<=[\p{L}\p{N}])[^\p{L}\p{N}\p{M}]|(?<=\p{L})\p{N}|(?<=\S)\s/gu;

/**
 * Cuts at the end of a word, and only where the text after it leaves the tokens before it unchanged. Each piece is
 * encoded behind a little of the one before, whose tokens are dropped. That absorbs whatever a tokenizer does at the
 * start of a text, such as adding a space, so the method needs no knowledge of the kind of tokenizer.
 */
export function createDocumentEncoder(encode: (text: string) => number[]): DocumentEncoder {
  let pending = "";
  /** How many tokens at the start of `pending` have been returned already. */
  let contextTokens = 0;
  let searchFrom = PIECE_LENGTH;

  const findCut = (): { at: number; context: number[] } | undefined => {
    const wordEnd = new RegExp(WORD_END);
    while (searchFrom + CONTEXT < pending.length) {
      wordEnd.lastIndex = searchFrom;
      const at = wordEnd.exec(pending)?.index ?? pending.length;
      if (at > LONGEST_UNCUT) {
        throw new InputError(
          `the text runs for over ${LONGEST_UNCUT.toLocaleString("en-US")} characters with no break between words. ` +
            "Break it into lines, or into several documents.",
        );
      }
      searchFrom = at + CONTEXT;
      if (at + CONTEXT > pending.length) {
        searchFrom = pending.length - CONTEXT;
        return undefined;
      }
      const context = encode(pending.slice(at - CONTEXT, at));
      const across = encode(pending.slice(at - CONTEXT, at + CONTEXT));
      if (context.every((id, index) => id === across[index])) return { at, context };
    }
    return undefined;
  };

  /** Encodes up to `end`, and keeps the text from `keepFrom` on, of which `keptTokens` are then done. */
  const advance = (end: number, keepFrom: number, keptTokens: number): number[] => {
    const ids = encode(pending.slice(0, end)).slice(contextTokens);
    pending = pending.slice(keepFrom);
    contextTokens = keptTokens;
    searchFrom = PIECE_LENGTH;
    return ids;
  };

  return {
    push(text: string): number[] {
      pending += text;
      const ids: number[] = [];
      for (let cut = findCut(); cut; cut = findCut()) {
        for (const id of advance(cut.at, cut.at - CONTEXT, cut.context.length)) ids.push(id);
      }
      return ids;
    },
    flush: () => advance(pending.length, pending.length, 0),
  };
}
