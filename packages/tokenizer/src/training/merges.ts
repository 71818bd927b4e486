import { setImmediate } from "node:timers/promises";
import TinyQueue from "tinyqueue";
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
export async function learnMerges(words: readonly CountedWord[], options: MergeOptions): Promise<Merged> {
  const { vocabSize, spell, continuation = "" } = options;
  const learner = new MergeLearner(words.reduce((sum, [word]) => sum + Buffer.byteLength(word), 0));
  for (const [at, [word, count]] of words.entries()) {
    learner.addWord(spell(word), count);
    if (at % WORDS_A_TURN === 0) await setImmediate();
  }
  const { tokens, merges }: Merged = { tokens: [...options.tokens], merges: [] };
  while (tokens.length < vocabSize) {
    const pair = learner.mergeNext(tokens.length);
    if (!pair) break;
    const [left, right] = [tokens[pair[0]] as string, tokens[pair[1]] as string];
    merges.push([left, right]);
    tokens.push(left + right.slice(continuation.length));
    if (merges.length % MERGES_A_TURN === 0) await setImmediate();
  }
  return { tokens, merges };
}

interface Pair {
  /** left * ID_LIMIT + right */
  readonly key: number;
  count: number;
  /** The count when the pair entered the queue. Once there, a pair only gets rarer. */
  queuedCount: number;
  /** Where the left symbol is, in ascending order. Some places may since have changed. */
  readonly places: number[];
}

export const ID_LIMIT = 2 ** 24;
const NONE = -1;

/** Merges the commonest pair of neighbours, again and again. A merge costs only as much as the pair has places. */
export class MergeLearner {
  /** All the words end to end, each a linked list. A symbol that was merged into its left neighbour is NONE. */
  private readonly symbols: Int32Array;
  private readonly next: Int32Array;
  private readonly previous: Int32Array;
  /** At each place, how often its word occurs. */
  private readonly weights: Float64Array;
  private readonly pairs: Map<number, Pair> = new Map();
  private size: number = 0;
  private unqueued: Pair[] = [];
  /** Ties go to the lower ids, as in Hugging Face's trainer. */
  private readonly queue: TinyQueue<Pair> = new TinyQueue<Pair>(
    [],
    (a, b) => b.queuedCount - a.queuedCount || a.key - b.key,
  );

  /** `capacity` is at least the number of symbols in all the words. */
  constructor(capacity: number) {
    this.symbols = new Int32Array(capacity);
    this.next = new Int32Array(capacity).fill(NONE);
    this.previous = new Int32Array(capacity).fill(NONE);
    this.weights = new Float64Array(capacity);
  }

  /** Every word must be added before the first merge. */
  addWord(symbols: Iterable<number>, count: number): void {
    const start = this.size;
    for (const symbol of symbols) {
      const at = this.size++;
      this.symbols[at] = symbol;
      this.weights[at] = count;
      if (at > start) {
        this.link(at - 1, at);
        this.countPairAt(at - 1);
      }
    }
  }

  /** Replaces the commonest pair by `mergedId` and returns it, or undefined if every word is one symbol. */
  mergeNext(mergedId: number): [left: number, right: number] | undefined {
    const pair = this.takeCommonest();
    if (!pair) return undefined;
    for (const at of pair.places) {
      if (this.keyAt(at) !== pair.key) continue;
      const before = this.previous[at] as number;
      const right = this.next[at] as number;
      this.uncountPairAt(before);
      this.uncountPairAt(at);
      this.uncountPairAt(right);
      this.symbols[at] = mergedId;
      this.symbols[right] = NONE;
      this.link(at, this.next[right] as number);
      this.countPairAt(before);
      this.countPairAt(at);
    }
    return [Math.floor(pair.key / ID_LIMIT), pair.key % ID_LIMIT];
  }

  private takeCommonest(): Pair | undefined {
    for (const pair of this.unqueued) this.enqueue(pair);
    this.unqueued = [];
    for (let pair = this.queue.pop(); pair; pair = this.queue.pop()) {
      if (pair.count === pair.queuedCount) return pair;
      this.enqueue(pair);
    }
    return undefined;
  }

  private enqueue(pair: Pair): void {
    pair.queuedCount = pair.count;
    if (pair.count > 0) this.queue.push(pair);
  }

  private link(left: number, right: number): void {
    this.next[left] = right;
    if (right !== NONE) this.previous[right] = left;
  }

  private keyAt(at: number): number {
    if (at === NONE || this.symbols[at] === NONE || this.next[at] === NONE) return NONE;
    return (this.symbols[at] as number) * ID_LIMIT + (this.symbols[this.next[at] as number] as number);
  }

  private countPairAt(at: number): void {
    const key = this.keyAt(at);
    if (key === NONE) return;
    const weight = this.weights[at] as number;
    const known = this.pairs.get(key);
    if (known) {
      known.count += weight;
      known.places.push(at);
    } else {
      const pair = { key, count: weight, queuedCount: 0, places: [at] };
      this.pairs.set(key, pair);
      this.unqueued.push(pair);
    }
  }

  private uncountPairAt(at: number): void {
    const pair = this.pairs.get(this.keyAt(at));
    if (!pair) return;
    pair.count -= this.weights[at] as number;
    if (pair.count === 0) this.pairs.delete(pair.key);
  }
}
