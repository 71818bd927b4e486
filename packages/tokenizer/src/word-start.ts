import type { Model } from "./definition.js";

/** An ideograph is a word by itself, as it is for BERT: otherwise a whole Chinese sentence would be one. */
const CONTINUES_WORD = /^(?!\p{Ideographic})[\p{L}\p{M}\p{N}]/u;

/** Whether one of the model's tokens starts a word. `bytes` are what it stands for in the middle of a text. */
export function isWordStart(model: Model, token: string, bytes: Uint8Array): boolean {
  const prefix = model.continuing_subword_prefix;
  if (prefix) return token === prefix || !token.startsWith(prefix);
  const [first = 0] = bytes;
  if ((first & 0xc0) === 0x80) return false;
  // A character that the token only begins is judged by one that begins the same way. After 0xED, 0xA0 is not UTF-8.
  const filled = Buffer.alloc(4, first === 0xed ? 0x80 : 0xa0);
  filled.set(bytes.subarray(0, 4));
  return !CONTINUES_WORD.test(filled.toString());
}
