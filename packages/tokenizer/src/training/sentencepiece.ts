// SentencePiece's two kinds, whose pieces are whole characters, with bytes to fall back on. So that any text comes back
// as it was, nothing is normalized, no space is put before the text, and a space is not respelled as U+2581.

import { fallbackToken } from "../pipeline/byte-alphabet.js";
import { type Model, vocabOf } from "../pipeline/definition.js";
import { libraryStage } from "../pipeline/library.js";
import type { ScoredPiece } from "../pipeline/unigram.js";
import { ID_LIMIT, learnMerges, type Merged } from "./merges.js";
import type { Recipe } from "./recipe.js";
import { learnUnigram } from "./unigram-learner.js";
import { type CountedWord, LONGEST_WORD, rankLetters, splitWords } from "./word-counts.js";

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
  wordPattern: libraryStage("pre_tokenizer", SPLIT).pattern,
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
  async learn(words, reserved, vocabSize): Promise<Model> {
    const room = vocabSize - reserved.length;
    const { tokens, merges } = await mergeLetters(await chooseAlphabet(words, room), room);
    const vocab = vocabOf([...reserved, ...tokens]);
    return { type: "BPE", dropout: null, unk_token: UNKNOWN, fuse_unk: true, byte_fallback: true, vocab, merges };
  },
};

export const UNIGRAM: Recipe = {
  ...SHARED,
  async learn(words, reserved, vocabSize): Promise<Model> {
    const room = vocabSize - reserved.length;
    const spelled = await chooseAlphabet(words, room);
    // BPE proposes the candidates, which takes far less memory than counting every substring.
    const { tokens } = await mergeLetters(spelled, Math.min(CANDIDATES_A_PIECE * room, ID_LIMIT));
    const pieces = await learnUnigram(spelled.words, tokens, room);
    const vocab = [...reserved.map((token): ScoredPiece => [token, 0]), ...pieces];
    return { type: "Unigram", unk_id: reserved.indexOf(UNKNOWN), byte_fallback: true, vocab };
  },
};

interface Spelled {
  readonly alphabet: readonly string[];
  /** The parts of the words that the alphabet spells. */
  readonly words: readonly CountedWord[];
}

async function chooseAlphabet(words: readonly CountedWord[], room: number): Promise<Spelled> {
  const { common, rare } = await rankLetters(words);
  const alphabet = [...common, ...rare].slice(0, Math.max(Math.min(common.length, room), ALPHABET_SHARE * room));
  const known = new Set(alphabet);
  const partsOf = (word: string): string[] => {
    const parts = [""];
    for (const letter of word) {
      if (known.has(letter)) parts[parts.length - 1] += letter;
      else parts.push("");
    }
    return parts.length === 1 ? [word] : parts.filter((part) => part !== "");
  };
  return { alphabet, words: await splitWords(words, partsOf) };
}

function mergeLetters({ alphabet, words }: Spelled, vocabSize: number): Promise<Merged> {
  const ids = new Map(alphabet.map((letter, id) => [letter, id]));
  const spell = (word: string): number[] => Array.from(word, (letter) => ids.get(letter) as number);
  return learnMerges(words, { tokens: alphabet, vocabSize, spell });
}
