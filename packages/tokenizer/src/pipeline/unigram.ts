export type ScoredPiece = readonly [piece: string, logProbability: number];

/** A piece of a word, from `start` to `end` in UTF-16 units. */
export interface Segment {
  /** NONE for a character that no piece spells. */
  readonly id: number;
  readonly start: number;
  readonly end: number;
  /** Of the word up to `end`. */
  readonly score: number;
}

const NONE = -1;
/** How far an unknown character scores below the rarest piece, as in SentencePiece. */
const UNKNOWN_PENALTY = 10;
const UNITS = 2 ** 16;

/** Finds the likeliest way to cut a word into pieces. */
export class Unigram {
  /** A trie of the pieces: the child, by node * UNITS + UTF-16 unit. Node 0 is the root. */
  private readonly children: Map<number, number> = new Map();
  private readonly idOfNode: number[] = [NONE];
  private readonly scores: Float64Array;
  private readonly unknownScore: number;

  constructor(pieces: readonly ScoredPiece[]) {
    this.scores = Float64Array.from(pieces, ([, score]) => score);
    this.unknownScore = this.scores.reduce((a, b) => Math.min(a, b), Number.POSITIVE_INFINITY) - UNKNOWN_PENALTY;
    pieces.forEach(([piece], id) => {
      let node = 0;
      for (let at = 0; at < piece.length; at++) {
        const key = node * UNITS + piece.charCodeAt(at);
        node = this.children.get(key) ?? this.addNode(key);
      }
      this.idOfNode[node] = id;
    });
  }

  /** Viterbi's search, without the piece `excludedId`. Of two paths that tie, the one with the longer last piece wins. */
  segment(word: string, excludedId: number = NONE): Segment[] {
    /** By position: the last segment of the best path that ends there. */
    const best = new Array<Segment | undefined>(word.length + 1).fill(undefined);
    const offer = (id: number, start: number, end: number, pieceScore: number): void => {
      const score = pieceScore + (best[start]?.score ?? 0);
      const rival = best[end];
      if (rival === undefined || score > rival.score) best[end] = { id, start, end, score };
    };
    for (let start = 0; start < word.length; ) {
      const nextStart = start + ((word.codePointAt(start) as number) < UNITS ? 1 : 2);
      let isKnown = false;
      let node: number | undefined = 0;
      for (let end = start + 1; end <= word.length; end++) {
        node = this.children.get(node * UNITS + word.charCodeAt(end - 1));
        if (node === undefined) break;
        const id = this.idOfNode[node] as number;
        if (id === NONE || id === excludedId) continue;
        offer(id, start, end, this.scores[id] as number);
        isKnown ||= end === nextStart;
      }
      if (!isKnown) offer(NONE, start, nextStart, this.unknownScore);
      start = nextStart;
    }
    const path: Segment[] = [];
    for (let last = best[word.length]; last; last = best[last.start]) path.push(last);
    return path.reverse();
  }

  private addNode(key: number): number {
    this.children.set(key, this.idOfNode.length);
    return this.idOfNode.push(NONE) - 1;
  }
}
