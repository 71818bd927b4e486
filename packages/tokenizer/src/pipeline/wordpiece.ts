// The parts of a tokenizer.json that is laid out as BERT's is.

import { type Model, type Stages, vocabOf } from "./definition.js";

/** The special tokens by role. BERT's files seldom name these, since its class in transformers does. */
export const BERT_TOKENS = { unk: "[UNK]", pad: "[PAD]", sep: "[SEP]", cls: "[CLS]", mask: "[MASK]" } as const;
/** Marks a piece that does not start its word. */
export const CONTINUATION = "##";

interface Normalization {
  readonly lowercase: boolean;
  /** Null follows `lowercase`. */
  readonly strip_accents: boolean | null;
  /** Makes each ideograph a word. */
  readonly handle_chinese_chars: boolean;
}

export function wordPieceStages(normalization: Normalization): Stages {
  return {
    normalizer: { type: "BertNormalizer", clean_text: true, ...normalization },
    pre_tokenizer: { type: "BertPreTokenizer" },
    post_processor: null,
    decoder: { type: "WordPiece", prefix: CONTINUATION, cleanup: true },
  };
}

export function wordPieceModel(tokens: readonly string[], unknownToken: string): Model {
  return {
    type: "WordPiece",
    unk_token: unknownToken,
    continuing_subword_prefix: CONTINUATION,
    max_input_chars_per_word: 100,
    vocab: vocabOf(tokens),
  };
}

/** Takes the longest piece that fits, again and again. Undefined for a word that is too long, or that has no spelling. */
export function createWordPieceSplit(
  { type = "WordPiece", continuing_subword_prefix, max_input_chars_per_word = 100 }: Model,
  vocabulary: ReadonlyMap<string, number>,
): (word: string) => number[] | undefined {
  if (type !== "WordPiece") throw new Error(`Unknown model type: ${type}`);
  const prefix = continuing_subword_prefix ?? CONTINUATION;
  let longest = 0;
  for (const token of vocabulary.keys()) longest = Math.max(longest, token.length);
  return (word) => {
    if (word.length > max_input_chars_per_word && [...word].length > max_input_chars_per_word) return undefined;
    const ids: number[] = [];
    for (let start = 0; start < word.length; ) {
      let end = Math.min(word.length, start + longest) + 1;
      let id: number | undefined;
      while (id === undefined && --end > start) id = vocabulary.get((start > 0 ? prefix : "") + word.slice(start, end));
      if (id === undefined) return undefined;
      ids.push(id);
      start = end;
    }
    return ids;
  };
}
