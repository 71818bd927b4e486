import type { Work } from "./recipe.js";
import { type CountedWord, WORDS_A_TURN } from "./word-counts.js";

/** SentencePiece's default share of the text for the alphabet to spell. */
const COVERAGE = 0.9995;

/** Each list has the commonest first. */
export interface Letters {
  /** The fewest that spell nearly all of the text. */
  readonly common: string[];
  readonly rare: string[];
}

export function* rankLetters(words: readonly CountedWord[]): Work<Letters> {
  const counts = new Map<string, number>();
  let total = 0;
  for (const [at, [word, count]] of words.entries()) {
    for (const letter of word) {
      counts.set(letter, (counts.get(letter) ?? 0) + count);
      total += count;
    }
    if (at % WORDS_A_TURN === 0) yield;
  }
  const letters: Letters = { common: [], rare: [] };
  let covered = 0;
  for (const [letter, count] of [...counts].sort((a, b) => b[1] - a[1] || (a[0] < b[0] ? -1 : 1))) {
    (covered < COVERAGE * total ? letters.common : letters.rare).push(letter);
    covered += count;
  }
  return letters;
}
