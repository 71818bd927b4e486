import TinyQueue from "tinyqueue";
import { fallbackToken } from "./byte-alphabet.js";
import { type Model, modelVocabulary, pairOf } from "./definition.js";
import { mergeByScore } from "./scored-merges.js";
import { Unigram } from "./unigram.js";
import { createWordPieceSplit } from "./wordpiece.js";

/** Turns one pre-tokenized word into ids. The models are our own, for speed. */
export class WordModel {
  readonly vocabulary: ReadonlyMap<string, number>;
  readonly unknownId: number | undefined;
  readonly encode: (word: string) => number[];

  constructor(private readonly model: Model) {
    this.vocabulary = modelVocabulary(model);
    this.unknownId = model.unk_id ?? (model.unk_token ? this.vocabulary.get(model.unk_token) : undefined);
    const scores = model.gguf_scores;
    if (scores) {
      const scoreOf = (token: string): number | undefined => {
        const id = this.vocabulary.get(token);
        return id === undefined ? undefined : scores[id];
      };
      this.encode = (word) => this.lookUp(mergeByScore(word, scoreOf));
    } else if (model.merges !== undefined) {
      const merges = new Merges(model, this.vocabulary);
      this.encode = (word) => {
        const whole = model.ignore_merges ? this.vocabulary.get(word) : undefined;
        return whole === undefined ? merges.apply(this.lookUp(this.letters(word), model.fuse_unk)) : [whole];
      };
    } else if (Array.isArray(model.vocab)) {
      const unigram = new Unigram(model.vocab);
      // Text that spells the unknown token is not unknown.
      const split = (word: string): string[] =>
        unigram.segment(word, this.unknownId).map(({ start, end }) => word.slice(start, end));
      this.encode = (word) => this.lookUp(split(word), true);
    } else if (model.type === "WordLevel") {
      this.encode = (word) => this.lookUp([word]);
    } else {
      const split = createWordPieceSplit(model, this.vocabulary);
      this.encode = (word) => split(word) ?? this.asUnknown(false);
    }
  }

  private letters(word: string): string[] {
    const { continuing_subword_prefix: prefix, end_of_word_suffix: suffix } = this.model;
    const letters = Array.from(word);
    if (suffix) letters[letters.length - 1] += suffix;
    return prefix ? letters.map((letter, at) => (at === 0 ? letter : prefix + letter)) : letters;
  }

  private lookUp(tokens: readonly string[], fuseUnknown: boolean = false): number[] {
    const ids: number[] = [];
    for (const token of tokens) {
      const id = this.vocabulary.get(token);
      if (id !== undefined) ids.push(id);
      else ids.push(...(this.asBytes(token) ?? this.asUnknown(fuseUnknown && ids.at(-1) === this.unknownId)));
    }
    return ids;
  }

  private asBytes(token: string): number[] | undefined {
    if (!this.model.byte_fallback) return undefined;
    const ids = Array.from(Buffer.from(token), (byte) => this.vocabulary.get(fallbackToken(byte)));
    return ids.every((id) => id !== undefined) ? ids : undefined;
  }

  /** A model with no unknown token drops what it cannot spell, as it does in transformers. */
  private asUnknown(fused: boolean): number[] {
    return fused || this.unknownId === undefined ? [] : [this.unknownId];
  }
}

/** A queue entry is rank * POSITIONS + position, so the lowest rank comes first, and then the leftmost. */
const POSITIONS = 2 ** 30;
const ABSORBED = -1;

/** A BPE model's merges. Applying them takes O(n log n), however long the word. */
class Merges {
  /** By left * idLimit + right. */
  private readonly ranks: Map<number, number> = new Map();
  /** The merged token, by rank. */
  private readonly results: number[] = [];
  private readonly idLimit: number = 0;

  constructor(model: Model, vocabulary: ReadonlyMap<string, number>) {
    for (const id of vocabulary.values()) this.idLimit = Math.max(this.idLimit, id + 1);
    const idOf = (token: string): number => {
      const id = vocabulary.get(token);
      if (id === undefined) throw new Error(`a merge needs ${JSON.stringify(token)}, which is not in the vocabulary`);
      return id;
    };
    const prefixLength = model.continuing_subword_prefix?.length ?? 0;
    for (const merge of model.merges ?? []) {
      const [left = "", right = ""] = pairOf(merge);
      this.ranks.set(idOf(left) * this.idLimit + idOf(right), this.results.length);
      this.results.push(idOf(left + right.slice(prefixLength)));
    }
  }

  /** Overwrites `symbols`, which are a word's ids before any merge. */
  apply(symbols: number[]): number[] {
    const next = symbols.map((_, at) => at + 1);
    const previous = symbols.map((_, at) => at - 1);
    const queue = new TinyQueue<number>([], (a, b) => a - b);
    const rankAt = (at: number): number | undefined => {
      const left = symbols[at] as number;
      const right = symbols[next[at] as number];
      return left === ABSORBED || right === undefined ? undefined : this.ranks.get(left * this.idLimit + right);
    };
    const offer = (at: number): void => {
      const rank = at < 0 ? undefined : rankAt(at);
      if (rank !== undefined) queue.push(rank * POSITIONS + at);
    };

    for (let at = 0; at < symbols.length - 1; at++) offer(at);
    for (let entry = queue.pop(); entry !== undefined; entry = queue.pop()) {
      const rank = Math.floor(entry / POSITIONS);
      const at = entry - rank * POSITIONS;
      if (rankAt(at) !== rank) continue;
      const right = next[at] as number;
      const after = next[right] as number;
      symbols[at] = this.results[rank] as number;
      symbols[right] = ABSORBED;
      next[at] = after;
      if (after < symbols.length) previous[after] = at;
      offer(previous[at] as number);
      offer(at);
    }
    return symbols.filter((id) => id !== ABSORBED);
  }
}
