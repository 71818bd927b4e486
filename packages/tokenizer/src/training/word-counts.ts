import { setImmediate } from "node:timers/promises";
import { detached } from "../pipeline/strings.js";

export type CountedWord = readonly [word: string, count: number];

/** A longer run is counted in parts, which also keeps it from becoming one huge token. */
export const LONGEST_WORD = 64;
/** Long work lets the event loop turn after this many distinct words, or matches in the text. */
export const WORDS_A_TURN = 5000;
const MATCHES_A_TURN = 100_000;

/** Counts the matches of a pattern. When the distinct ones outgrow `byteBudget`, the rarer half is forgotten. */
export class WordCounts {
  private counts: Map<string, { count: number }> = new Map();
  private bytes: number = 0;
  private wordsSeen: number = 0;
  private readonly pattern: RegExp;

  constructor(
    pattern: RegExp,
    private readonly byteBudget: number = 8_000_000,
  ) {
    // A copy, since a pattern holds its place in the text.
    this.pattern = new RegExp(pattern);
  }

  async add(text: string): Promise<void> {
    const { pattern } = this;
    // Every character is in some word, so each match starts where the last one ended.
    for (let start = 0; pattern.test(text); start = pattern.lastIndex) {
      const word = text.slice(start, pattern.lastIndex);
      const entry = this.counts.get(word);
      if (entry) entry.count++;
      else this.insert(word);
      if (++this.wordsSeen % MATCHES_A_TURN === 0) await setImmediate();
    }
  }

  /** A lone surrogate, which tokenizer.json cannot hold, becomes U+FFFD, as it does in UTF-8. */
  entries(): CountedWord[] {
    return Array.from(this.counts, ([word, { count }]) => [word.replace(/\p{Surrogate}/gu, "\ufffd"), count]);
  }

  private insert(word: string): void {
    if (this.bytes > this.byteBudget) this.forgetRareWords();
    this.counts.set(detached(word), { count: 1 });
    this.bytes += Buffer.byteLength(word);
  }

  private forgetRareWords(): void {
    const commonestFirst = [...this.counts].sort((a, b) => b[1].count - a[1].count);
    this.counts = new Map();
    this.bytes = 0;
    for (const [word, entry] of commonestFirst) {
      if (this.bytes > this.byteBudget / 2) break;
      this.counts.set(word, entry);
      this.bytes += Buffer.byteLength(word);
    }
  }
}

/** Replaces each word by its parts. A part that several words have is listed once for each. */
export async function splitWords(
  words: readonly CountedWord[],
  split: (word: string) => string[],
): Promise<CountedWord[]> {
  const parts: CountedWord[] = [];
  for (const [at, entry] of words.entries()) {
    for (const part of split(entry[0])) parts.push(part === entry[0] ? entry : [part, entry[1]]);
    if (at % WORDS_A_TURN === 0) await setImmediate();
  }
  return parts;
}

/** SentencePiece's default share of the text for the alphabet to spell. */
const COVERAGE = 0.9995;

/** Each list has the commonest first. */
export interface Letters {
  /** The fewest that spell nearly all of the text. */
  readonly common: string[];
  readonly rare: string[];
}

export async function rankLetters(words: readonly CountedWord[]): Promise<Letters> {
  const counts = new Map<string, number>();
  let total = 0;
  for (const [at, [word, count]] of words.entries()) {
    for (const letter of word) {
      counts.set(letter, (counts.get(letter) ?? 0) + count);
      total += count;
    }
    if (at % WORDS_A_TURN === 0) await setImmediate();
  }
  const letters: Letters = { common: [], rare: [] };
  let covered = 0;
  for (const [letter, count] of [...counts].sort((a, b) => b[1] - a[1] || (a[0] < b[0] ? -1 : 1))) {
    (covered < COVERAGE * total ? letters.common : letters.rare).push(letter);
    covered += count;
  }
  return letters;
}
