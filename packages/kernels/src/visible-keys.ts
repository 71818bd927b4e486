import type { Attention } from "./ops.js";

/** `visible` for attention over `rows` rows, narrowed to the window. Undefined where attention is plainly causal. */
export function visibleKeys({ visible, window, sequenceLength }: Attention, rows: number): Int32Array | undefined {
  if (window === undefined || window >= sequenceLength) return visible;
  if (!Number.isInteger(window) || window < 1) throw new TypeError(`window must be a positive integer, not ${window}`);
  const ranges = visible?.slice() ?? new Int32Array(2 * rows);
  for (let row = 0; row < rows; row++) {
    const end = visible?.[2 * row + 1] ?? (row % sequenceLength) + 1;
    ranges[2 * row] = Math.max(ranges[2 * row] as number, end - window);
    ranges[2 * row + 1] = end;
  }
  return ranges;
}
