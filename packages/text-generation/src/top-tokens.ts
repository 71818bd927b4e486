import type { ScoredToken } from "./results.js";

/** The first id from `start` on whose logit is above `least`, or the number of logits. */
function nextAbove(logits: Float32Array, start: number, least: number): number {
  const end = logits.length;
  let id = start;
  while (id < end && (logits[id] as number) <= least) id++;
  return id;
}

/**
 * The ids of the `count` largest logits, lower ids first on a tie, as a heap with the least of them first. Most logits
 * cost one comparison.
 */
export function topTokens(logits: Float32Array, count: number): Int32Array {
  const heap = new Int32Array(Math.min(count, logits.length)).map((_, id) => id);
  const isWorse = (first: number, second: number): boolean =>
    (logits[first] as number) < (logits[second] as number) || (logits[first] === logits[second] && first > second);
  const sink = (start: number, id: number): void => {
    let at = start;
    for (let child = 2 * at + 1; child < heap.length; at = child, child = 2 * at + 1) {
      if (child + 1 < heap.length && isWorse(heap[child + 1] as number, heap[child] as number)) child++;
      if (!isWorse(heap[child] as number, id)) break;
      heap[at] = heap[child] as number;
    }
    heap[at] = id;
  };
  for (let at = (heap.length >> 1) - 1; at >= 0; at--) sink(at, at);
  for (let id = heap.length; ; id++) {
    id = nextAbove(logits, id, logits[heap[0] as number] as number);
    if (id === logits.length) break;
    sink(0, id);
  }
  return heap;
}

/** The `count` most likely tokens, best first. */
export function scoredTokens(
  logits: Float32Array,
  count: number,
  normaliser: number,
  textOf: (id: number) => string,
): ScoredToken[] {
  return Array.from(topTokens(logits, count), (id) => ({
    id,
    text: textOf(id),
    logprob: (logits[id] as number) - normaliser,
  })).sort((first, second) => second.logprob - first.logprob || first.id - second.id);
}
