// SentencePiece's BPE, as GGUF files hold it. There is no list of merges: any two neighbours that spell a token may join.

import TinyQueue from "tinyqueue";
import { type Model, modelVocabulary } from "./definition.js";

interface Candidate {
  readonly score: number;
  /** Where the two pieces start, meet and end, in UTF-16 units. */
  readonly start: number;
  readonly middle: number;
  readonly end: number;
}

const ABSORBED = -1;

/** Joins the pair whose token has the highest score, and of those the leftmost, until none is left. */
export function mergeByScore(word: string, scoreOf: (token: string) => number | undefined): string[] {
  /** Of the piece that starts at each position, and of the one that ends there. */
  const [ends, starts] = [new Int32Array(word.length + 1), new Int32Array(word.length + 1)];
  const queue = new TinyQueue<Candidate>([], (a, b) => b.score - a.score || a.start - b.start);
  const offer = (middle: number): void => {
    if (middle === 0 || middle === word.length) return;
    const [start, end] = [starts[middle] as number, ends[middle] as number];
    const score = scoreOf(word.slice(start, end));
    if (score !== undefined) queue.push({ score, start, middle, end });
  };
  const place = (start: number, end: number): void => {
    ends[start] = end;
    starts[end] = start;
    offer(start);
  };

  let at = 0;
  for (const letter of word) {
    place(at, at + letter.length);
    at += letter.length;
  }
  for (let pair = queue.pop(); pair; pair = queue.pop()) {
    const { start, middle, end } = pair;
    if (ends[start] !== middle || ends[middle] !== end) continue;
    ends[middle] = ABSORBED;
    place(start, end);
    offer(end);
  }
  const pieces: string[] = [];
  for (let start = 0; start < word.length; start = ends[start] as number) pieces.push(word.slice(start, ends[start]));
  return pieces;
}

/** The pairs of tokens that spell this one. */
export function splitsOf(token: string, has: (token: string) => boolean): [string, string][] {
  const pairs: [string, string][] = [];
  for (let at = 1; at < token.length; at++) {
    const [left, right] = [token.slice(0, at), token.slice(at)];
    if (has(left) && has(right)) pairs.push([left, right]);
  }
  return pairs;
}

/** The list of merges that comes nearest, for transformers. Among equal scores, a longer left piece stands in for the leftmost. */
export function mergesFromScores(model: Model, scores: readonly number[]): [string, string][] {
  const vocabulary = modelVocabulary(model);
  const has = (token: string): boolean => vocabulary.has(token);
  return [...vocabulary]
    .flatMap(([token, id]) => splitsOf(token, has).map((pair) => ({ pair, id, score: scores[id] ?? 0 })))
    .sort((a, b) => b.score - a.score || b.pair[0].length - a.pair[0].length || a.id - b.id)
    .map(({ pair }) => pair);
}
