import { MergeLearner } from "./merge-learner.js";
import type { Work } from "./recipe.js";
import { type CountedWord, WORDS_A_TURN } from "./word-counts.js";

const MERGES_A_TURN = 32;

interface MergeOptions {
  /** The vocabulary before any merge, in order of id. */
  readonly tokens: readonly string[];
  readonly vocabSize: number;
  /** A word's ids before any merge. */
  readonly spell: (word: string) => Iterable<number>;
  /** The mark that a token loses when it is merged into the one on its left. */
  readonly continuation?: string;
}

export interface Merged {
  readonly tokens: string[];
  /** Commonest first. */
  readonly merges: [left: string, right: string][];
}

/** Grows a vocabulary by merging pairs, until it has `vocabSize` tokens or every word is one. */
export function* learnMerges(words: readonly CountedWord[], options: MergeOptions): Work<Merged> {
  const { vocabSize, spell, continuation = "" } = options;
  const learner = new MergeLearner(words.reduce((sum, [word]) => sum + Buffer.byteLength(word), 0));
  for (const [at, [word, count]] of words.entries()) {
    learner.addWord(spell(word), count);
    if (at % WORDS_A_TURN === 0) yield;
  }
  const { tokens, merges }: Merged = { tokens: [...options.tokens], merges: [] };
  while (tokens.length < vocabSize) {
    const pair = learner.mergeNext(tokens.length);
    if (!pair) break;
    const [left, right] = [tokens[pair[0]] as string, tokens[pair[1]] as string];
    merges.push([left, right]);
    tokens.push(left + right.slice(continuation.length));
    if (merges.length % MERGES_A_TURN === 0) yield;
  }
  return { tokens, merges };
}
