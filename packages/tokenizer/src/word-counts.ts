import { gpt2WordPattern } from "./pre-tokenizer.js";
import { detached } from "./strings.js";

/** A longer run is counted in parts, which also keeps it from becoming one huge token. */
const LONGEST_WORD = 64;
const WORDS_A_TURN = 100_000;

/** Counts GPT-2's words. When the distinct ones outgrow `byteBudget`, the rarer half is forgotten. */
export class WordCounts {
  private counts: Map<string, { count: number }> = new Map();
  private bytes: number = 0;
  private wordsSeen: number = 0;
  private readonly pattern: RegExp = gpt2WordPattern(LONGEST_WORD);

  constructor(private readonly byteBudget: number = 8_000_000) {}

  /** Yields now and then, so that the caller can let other work run. */
  *add(text: string): Generator<void> {
    const { pattern } = this;
    // Every character is in some word, so each match starts where the last one ended.
    for (let start = 0; pattern.test(text); start = pattern.lastIndex) {
      const word = text.slice(start, pattern.lastIndex);
      const entry = this.counts.get(word);
      if (entry) entry.count++;
      else this.insert(word);
      if (++this.wordsSeen % WORDS_A_TURN === 0) yield;
    }
  }

  entries(): [word: string, count: number][] {
    return Array.from(this.counts, ([word, { count }]) => [word, count]);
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
