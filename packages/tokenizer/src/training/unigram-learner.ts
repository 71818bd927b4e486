import { setImmediate } from "node:timers/promises";
import { type ScoredPiece, Unigram } from "../pipeline/unigram.js";
import { type CountedWord, WORDS_A_TURN } from "./word-counts.js";

/** The share of the pieces that survives a round. */
const KEPT_A_ROUND = 0.8;
/** Added to each count, so that a piece that no word uses keeps a finite score. */
const PSEUDOCOUNT = 0.5;
/**
 * Scores are multiples of this. Their sums are then exact and their decimals short, so every implementation reads the
 * same numbers and breaks ties between paths alike.
 */
const SCORE_STEP = 2 ** -10;

/**
 * Chooses at most `size` of the candidates, and scores them, likeliest first. Each round cuts every word in its likeliest
 * way, scores the pieces by their counts, and drops those that the text's likelihood would miss least. Single letters stay.
 */
export async function learnUnigram(
  words: readonly CountedWord[],
  candidates: readonly string[],
  size: number,
): Promise<ScoredPiece[]> {
  // With equal scores, the first cut is the one with the fewest pieces.
  let pieces = candidates.map((piece): ScoredPiece => [piece, -1]);
  for (;;) {
    const counts = await countUses(words, pieces);
    const total = counts.reduce((sum, count) => sum + count + PSEUDOCOUNT, 0);
    pieces = pieces.map(([piece], id) => {
      const score = Math.log(((counts[id] as number) + PSEUDOCOUNT) / total);
      return [piece, Math.floor(score / SCORE_STEP) * SCORE_STEP];
    });
    if (pieces.length <= size) return pieces.sort((a, b) => b[1] - a[1]);
    pieces = await prune(pieces, counts, Math.max(size, Math.floor(KEPT_A_ROUND * pieces.length)));
  }
}

async function countUses(words: readonly CountedWord[], pieces: readonly ScoredPiece[]): Promise<Float64Array> {
  const model = new Unigram(pieces);
  const counts = new Float64Array(pieces.length);
  for (const [at, [word, count]] of words.entries()) {
    for (const { id } of model.segment(word)) counts[id] = (counts[id] as number) + count;
    if (at % WORDS_A_TURN === 0) await setImmediate();
  }
  return counts;
}

async function prune(pieces: readonly ScoredPiece[], counts: Float64Array, size: number): Promise<ScoredPiece[]> {
  const model = new Unigram(pieces);
  const losses = new Float64Array(pieces.length);
  for (const [id, [piece, score]] of pieces.entries()) {
    const instead = model.segment(piece, id);
    const isLetter = instead.length === 1;
    losses[id] = isLetter ? Number.MAX_VALUE : (counts[id] as number) * (score - (instead.at(-1)?.score as number));
    if (id % WORDS_A_TURN === 0) await setImmediate();
  }
  const mostMissed = [...pieces.keys()].sort((a, b) => (losses[b] as number) - (losses[a] as number));
  const kept = new Set(mostMissed.slice(0, size));
  return pieces.filter((_, id) => kept.has(id));
}
