export interface Span {
  readonly start: number;
  readonly length: number;
}

type Sized = { readonly length: number };

export function totalLength(parts: readonly Sized[]): number {
  return parts.reduce((sum, { length }) => sum + length, 0);
}

export function positionsIn(spans: readonly Span[]): number[] {
  return spans.flatMap(({ start, length }) => Array.from({ length }, (_, at) => start + at));
}

/** The first index below `length` that passes a test which all later ones pass too, or else `length`. */
export function firstWhere(length: number, passes: (index: number) => boolean): number {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (passes(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** With `parts` laid end to end, which may be millions: the one that holds a position, and its rest from there on. */
export function endToEnd<Part extends Sized>(parts: readonly Part[]): (position: number) => Span & { part: Part } {
  let total = 0;
  const ends = Float64Array.from(parts, ({ length }) => {
    total += length;
    return total;
  });
  return (position) => {
    const at = firstWhere(ends.length, (index) => (ends[index] as number) > position);
    const [part, length] = [parts[at] as Part, (ends[at] as number) - position];
    return { part, start: part.length - length, length };
  };
}

/** Where passages of `parts`, laid end to end, lie among the tokens that those are spans of. */
export function spansWithin(parts: readonly Span[], passages: readonly Span[]): Span[] {
  const restAt = endToEnd(parts);
  const spans: Span[] = [];
  for (const passage of passages) {
    for (let at = passage.start, end = at + passage.length; at < end; ) {
      const { part, start, length } = restAt(at);
      spans.push({ start: part.start + start, length: Math.min(length, end - at) });
      at += length;
    }
  }
  return spans;
}

/** The same tokens as spans in order, none of which is empty or touches another. */
export function mergeSpans(spans: readonly Span[]): Span[] {
  const merged: { start: number; length: number }[] = [];
  for (const { start, length } of spans.toSorted((a, b) => a.start - b.start)) {
    const last = merged.at(-1);
    if (last && start <= last.start + last.length) last.length = Math.max(last.length, start + length - last.start);
    else if (length > 0) merged.push({ start, length });
  }
  return merged;
}

/** The gaps around `spans`, in order. One has a negative length wherever they overlap or pass the end. */
export function spansOutside(tokens: number, spans: readonly Span[]): Span[] {
  let end = 0;
  return [...spans.toSorted((a, b) => a.start - b.start), { start: tokens, length: 0 }].map(({ start, length }) => {
    const gap = { start: end, length: start - end };
    end = start + length;
    return gap;
  });
}
