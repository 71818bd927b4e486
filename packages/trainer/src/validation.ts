import type { Corpus, TokenStream } from "@offramp/data";

/** The start of the validation tokens, at most `maxTokens` of them scored, and the UTF-8 length of their text. */
export function validationSet(corpus: Corpus, maxTokens: number): { stream: TokenStream; bytes: number } {
  const { validation, tokenizer } = corpus;
  const length = maxTokens + 1;
  if (validation.length <= length) return { stream: validation, bytes: corpus.validationBytes };
  const bytes = validation
    .read(0, length)
    .reduce((sum, id) => sum + (id === tokenizer.endOfTextId ? 0 : tokenizer.byteLength(id)), 0);
  return { stream: { ...validation, length }, bytes };
}
