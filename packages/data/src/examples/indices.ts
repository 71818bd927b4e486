// Lists of millions of numbers. A typed array's own `filter`, and `from` with an iterable, go through a list of twice the size.

import { totalLength } from "../tokens/spans.js";

export function indicesBelow(count: number): Uint32Array {
  return new Uint32Array(count).map((_, at) => at);
}

export function kept(indices: Uint32Array, keeps: (index: number) => boolean): Uint32Array {
  const found = new Uint32Array(indices.length);
  let count = 0;
  for (const index of indices) if (keeps(index)) found[count++] = index;
  return found.subarray(0, count);
}

/** End to end. If only one of them has any, it is not copied. */
export function joined<Numbers extends Uint32Array | Float64Array>(
  Type: new (length: number) => Numbers,
  parts: readonly NoInfer<Numbers>[],
): Numbers {
  const total = totalLength(parts);
  const only = parts.find(({ length }) => length === total);
  if (only) return only;
  const all = new Type(total);
  let done = 0;
  for (const part of parts) {
    all.set(part, done);
    done += part.length;
  }
  return all;
}

/** [count + 1]: where each of `count` things of these lengths starts, and then where the last ends. */
export function startsOf(count: number, lengths: Iterable<number>): Float64Array {
  const starts = new Float64Array(count + 1);
  let at = 0;
  for (const length of lengths) starts[at + 1] = (starts[at++] as number) + length;
  return starts;
}
