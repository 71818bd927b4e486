import { BYTE_ALPHABET } from "../pipeline/byte-alphabet.js";
import { type Model, vocabOf } from "../pipeline/definition.js";
import { gpt2WordPattern } from "../pipeline/pre-tokenizer.js";
import { learnMerges } from "./merges.js";
import type { Recipe } from "./recipe.js";
import { LONGEST_WORD } from "./word-counts.js";

const BYTE_LEVEL = { type: "ByteLevel", add_prefix_space: false, trim_offsets: false, use_regex: true };

/** GPT-2's kind: BPE over the bytes of its words. */
export const BYTE_BPE: Recipe = {
  wordPattern: gpt2WordPattern(LONGEST_WORD),
  byteTokens: BYTE_ALPHABET.toSorted(),
  tokensHoldSpaces: true,
  stages: { normalizer: null, pre_tokenizer: BYTE_LEVEL, post_processor: BYTE_LEVEL, decoder: BYTE_LEVEL },
  async learn(words, reserved, vocabSize): Promise<Model> {
    const idOfByte = BYTE_ALPHABET.map((letter) => reserved.indexOf(letter));
    const spell = (word: string): number[] => Array.from(Buffer.from(word), (byte) => idOfByte[byte] as number);
    const { tokens, merges } = await learnMerges(words, { tokens: reserved, vocabSize, spell });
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
