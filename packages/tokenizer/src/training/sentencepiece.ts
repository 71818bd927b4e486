// SentencePiece's two kinds, whose pieces are whole characters, with bytes to fall back on. So that any text comes back
// as it was, nothing is normalized, no space is put before the text, and a space is not respelled as U+2581.
import { fallbackToken } from "../byte-alphabet.js";
import { type Model, vocabOf } from "../definition.js";
import { splitPattern } from "../library.js";
import type { ScoredPiece } from "../unigram.js";
import { rankLetters } from "./alphabet.js";
import { ID_LIMIT } from "./merge-learner.js";
import { learnMerges, type Merged } from "./merges.js";
import type { Recipe, Work } from "./recipe.js";
import { learnUnigram } from "./unigram-learner.js";
import { type CountedWord, LONGEST_WORD, splitWords } from "./word-counts.js";

const UNKNOWN = "<unk>";
/** Rare letters fill the alphabet up to this share of the learnt tokens. The others are spelled in bytes. */
const ALPHABET_SHARE = 1 / 16;
/** How many candidates a Unigram model starts with, for each piece that it keeps. */
const CANDIDATES_A_PIECE = 3;

const RUN = `{1,${LONGEST_WORD}}`;
/** Letters, digits and signs never share a word, so no word can spell `<0x41>` or a special token. */
const WORDS = String.raw` ?[\p{L}\p{M}]${RUN}| ?\p{N}${RUN}| ?[^\s\p{L}\p{M}\p{N}]${RUN}|\s${RUN}(?!\S)|\s${RUN}`;
const SPLIT = { type: "Split", pattern: { Regex: WORDS }, behavior: "Isolated", invert: false } as const;

const SHARED: Omit<Recipe, "learn"> = {
  wordPattern: splitPattern(SPLIT),
  unknownToken: UNKNOWN,
  byteTokens: Array.from({ length: 256 }, (_, byte) => fallbackToken(byte)),
  tokensHoldSpaces: true,
  stages: {
    normalizer: null,
    pre_tokenizer: SPLIT,
    post_processor: null,
    decoder: { type: "Sequence", decoders: [{ type: "ByteFallback" }, { type: "Fuse" }] },
  },
};

export const FALLBACK_BPE: Recipe = {
  ...SHARED,
  *learn(words, reserved, vocabSize): Work<Model> {
    const room = vocabSize - reserved.length;
    const { tokens, merges } = yield* mergeLetters(yield* chooseAlphabet(words, room), room);
    const vocab = vocabOf([...reserved, ...tokens]);
    return { type: "BPE", dropout: null, unk_token: UNKNOWN, fuse_unk: true, byte_fallback: true, vocab, merges };
  },
};

export const UNIGRAM: Recipe = {
  ...SHARED,
  *learn(words, reserved, vocabSize): Work<Model> {
    const room = vocabSize - reserved.length;
    const spelled = yield* chooseAlphabet(words, room);
    // BPE proposes the candidates, which takes far less memory than counting every substring.
    const { tokens } = yield* mergeLetters(spelled, Math.min(CANDIDATES_A_PIECE * room, ID_LIMIT));
    const pieces = yield* learnUnigram(spelled.words, tokens, room);
    const vocab = [...reserved.map((token): ScoredPiece => [token, 0]), ...pieces];
    return { type: "Unigram", unk_id: reserved.indexOf(UNKNOWN), byte_fallback: true, vocab };
  },
};

interface Spelled {
  readonly alphabet: readonly string[];
  /** The stretches of the words that the alphabet spells. */
  readonly words: readonly CountedWord[];
}

function* chooseAlphabet(words: readonly CountedWord[], room: number): Work<Spelled> {
  const { common, rare } = yield* rankLetters(words);
  const alphabet = [...common, ...rare].slice(0, Math.max(Math.min(common.length, room), ALPHABET_SHARE * room));
  const known = new Set(alphabet);
  const stretchesOf = (word: string): string[] => {
    const stretches = [""];
    for (const letter of word) {
      if (known.has(letter)) stretches[stretches.length - 1] += letter;
      else stretches.push("");
    }
    return stretches.length === 1 ? [word] : stretches.filter((stretch) => stretch !== "");
  };
  return { alphabet, words: yield* splitWords(words, stretchesOf) };
}

function mergeLetters({ alphabet, words }: Spelled, vocabSize: number): Work<Merged> {
  const ids = new Map(alphabet.map((letter, id) => [letter, id]));
  const spell = (word: string): number[] => Array.from(word, (letter) => ids.get(letter) as number);
  return learnMerges(words, { tokens: alphabet, vocabSize, spell });
}
