/** Longer matches count as this long. */
export const LONGEST_MATCH: number = 7;

/** Where the longest earlier occurrence of the tokens' ending goes on, and its length. The latest wins a tie. */
export function findContinuation(tokens: readonly number[]): { next: number; matched: number } | undefined {
  const last = tokens.length - 1;
  let best: { next: number; matched: number } | undefined;
  for (let end = last - 1; end >= 0 && best?.matched !== LONGEST_MATCH; end--) {
    let matched = 0;
    while (matched < LONGEST_MATCH && matched <= end && tokens[end - matched] === tokens[last - matched]) matched++;
    if (matched > (best?.matched ?? 0)) best = { next: end + 1, matched };
  }
  return best;
}
