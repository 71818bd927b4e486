import type { Model } from "./definition.js";
import { Heap } from "./heap.js";

/** A queue entry is rank * POSITIONS + position, so the lowest rank comes first, and then the leftmost. */
const POSITIONS = 2 ** 30;
const ABSORBED = -1;

/** A BPE model's merges. Applying them takes O(n log n), however long the word. */
export class Merges {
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
      const [left = "", right = ""] = typeof merge === "string" ? merge.split(" ") : merge;
      this.ranks.set(idOf(left) * this.idLimit + idOf(right), this.results.length);
      this.results.push(idOf(left + right.slice(prefixLength)));
    }
  }

  /** Overwrites `symbols`, which are a word's ids before any merge. */
  apply(symbols: number[]): number[] {
    const next = symbols.map((_, at) => at + 1);
    const previous = symbols.map((_, at) => at - 1);
    const queue = new Heap<number>((a, b) => a < b);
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
