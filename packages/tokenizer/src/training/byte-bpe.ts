import { BYTE_ALPHABET } from "../byte-alphabet.js";
import { type Model, vocabOf } from "../definition.js";
import { gpt2WordPattern } from "../pre-tokenizer.js";
import { learnMerges } from "./merges.js";
import type { Recipe, Work } from "./recipe.js";
import { LONGEST_WORD } from "./word-counts.js";

const BYTE_LEVEL = { type: "ByteLevel", add_prefix_space: false, trim_offsets: false, use_regex: true };

/** GPT-2's kind: BPE over the bytes of its words. */
export const BYTE_BPE: Recipe = {
  wordPattern: gpt2WordPattern(LONGEST_WORD),
  byteTokens: BYTE_ALPHABET.toSorted(),
  tokensHoldSpaces: true,
  stages: { normalizer: null, pre_tokenizer: BYTE_LEVEL, post_processor: BYTE_LEVEL, decoder: BYTE_LEVEL },
  *learn(words, reserved, vocabSize): Work<Model> {
    const idOfByte = BYTE_ALPHABET.map((letter) => reserved.indexOf(letter));
    const spell = (word: string): number[] => Array.from(Buffer.from(word), (byte) => idOfByte[byte] as number);
    const { tokens, merges } = yield* learnMerges(words, { tokens: reserved, vocabSize, spell });
    return {
      type: "BPE",
      dropout: null,
      unk_token: null,
      fuse_unk: false,
      byte_fallback: false,
      vocab: vocabOf(tokens),
      merges: merges.map((pair) => pair.join(" ")),
    };
  },
};
