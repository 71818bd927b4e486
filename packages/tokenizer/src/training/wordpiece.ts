import { InputError } from "@offramp/base";
import type { Model } from "../pipeline/definition.js";
import { createNormalizer } from "../pipeline/normalizer.js";
import { createPreTokenizer } from "../pipeline/pre-tokenizer.js";
import { BERT_TOKENS, CONTINUATION, wordPieceModel, wordPieceStages } from "../pipeline/wordpiece.js";
import { learnMerges } from "./merges.js";
import type { Recipe } from "./recipe.js";
import { LONGEST_WORD, rankLetters, splitWords } from "./word-counts.js";

/** Rare letters fill the alphabet up to this share of the vocabulary. A word with any other letter is unknown. */
const ALPHABET_SHARE = 1 / 4;
const STAGES = wordPieceStages({ lowercase: false, strip_accents: false, handle_chinese_chars: true });

/** Cased BERT's kind. As in Hugging Face's trainer, the pieces are those that BPE finds. */
export const WORDPIECE: Recipe = {
  // Only near to BERT's words, but quick. The real stages then run once on each distinct match.
  wordPattern: new RegExp(String.raw` ?[^\p{White_Space}\p{P}\p{Ideographic}]{1,${LONGEST_WORD}}|.`, "gsu"),
  unknownToken: BERT_TOKENS.unk,
  byteTokens: [],
  tokensHoldSpaces: false,
  stages: STAGES,
  async learn(matches, reserved, vocabSize): Promise<Model> {
    const normalize = createNormalizer(STAGES.normalizer);
    const { split } = createPreTokenizer(STAGES.pre_tokenizer);
    const wordsIn = (text: string): string[] => split(normalize(text), true);
    const words = await splitWords(matches, wordsIn);

    const { common, rare } = await rankLetters(words);
    // Punctuation and ideographs always stand alone, so they need no second form.
    const formsOf = (letter: string): string[] =>
      wordsIn(letter + letter).length === 1 ? [letter, CONTINUATION + letter] : [letter];
    const alphabet = [...reserved, ...common.flatMap(formsOf)];
    if (alphabet.length > vocabSize) {
      throw new InputError(
        `A WordPiece vocabulary of ${vocabSize} cannot hold the common characters of this text. Set \`vocabSize\` ` +
          `well above ${alphabet.length}, or choose another \`tokenizerKind\`: the others can spell with bytes.`,
      );
    }
    for (const letter of rare) {
      if (alphabet.length + 2 > ALPHABET_SHARE * vocabSize) break;
      alphabet.push(...formsOf(letter));
    }

    const ids = new Map(alphabet.map((token, id) => [token, id]));
    const spell = (word: string): number[] => {
      const symbols = Array.from(word, (letter, at) => ids.get(at === 0 ? letter : CONTINUATION + letter));
      return symbols.every((id) => id !== undefined) ? symbols : [];
    };
    const { tokens } = await learnMerges(words, { tokens: alphabet, vocabSize, spell, continuation: CONTINUATION });
    return wordPieceModel(tokens, BERT_TOKENS.unk);
  },
};
