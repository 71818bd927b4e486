import type { Attention } from "./ops.js";

/**
 * [rows, 4]: the keys that each row sees within the window, as the first and the end of its prefix, and then of its own
 * range. An empty prefix lies where that range starts. Undefined where attention is plainly causal.
 */
export function visibleKeys(attention: Attention, rows: number): Int32Array | undefined {
  const { visible, prefixes, sequenceLength, window = sequenceLength } = attention;
  if (!visible && window >= sequenceLength) return undefined;
  if (!Number.isInteger(window) || window < 1) throw new TypeError(`window must be a positive integer, not ${window}`);
  if ([visible, prefixes].some((given) => given && given.length !== 2 * rows))
    throw new TypeError(`visible and prefixes must have two numbers for each of ${rows} rows`);
  const ranges = new Int32Array(4 * rows);
  for (let row = 0; row < rows; row++) {
    const end = visible?.[2 * row + 1] ?? (row % sequenceLength) + 1;
    const first = Math.max(visible?.[2 * row] ?? 0, end - window);
    const prefixEnd = prefixes?.[2 * row + 1] ?? 0;
    const prefixFirst = Math.max(prefixes?.[2 * row] ?? 0, prefixEnd - (window - (end - first)));
    ranges[4 * row] = prefixFirst < prefixEnd ? prefixFirst : first;
    ranges[4 * row + 1] = prefixFirst < prefixEnd ? prefixEnd : first;
    ranges[4 * row + 2] = first;
    ranges[4 * row + 3] = end;
  }
  return ranges;
}
