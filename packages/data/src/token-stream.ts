/** The tokens of all the documents, end to end. */
export interface TokenStream {
  readonly length: number;
  /** Where the corpora of a blend lie in the stream. A `Sampler` draws from them by their weights. */
  readonly blend?: readonly WeightedSpan[];
  /** Returns a new array. A range that is not wholly inside the stream is an error. */
  read(start: number, count: number): Int32Array;
  close(): void;
}

export interface Span {
  readonly start: number;
  readonly length: number;
}

export interface WeightedSpan extends Span {
  readonly weight: number;
}

export function checkRange(start: number, count: number, length: number): void {
  if (!Number.isInteger(start) || !Number.isInteger(count) || start < 0 || count < 0 || start + count > length) {
    throw new RangeError(`Cannot read ${count} tokens at ${start} from a stream of ${length}.`);
  }
}

export function totalLength(parts: readonly { readonly length: number }[]): number {
  return parts.reduce((sum, { length }) => sum + length, 0);
}

/** With `parts` laid end to end, the stretch of each that falls in `range`, counted from that part's own start. */
export function* overlaps<Part extends { readonly length: number }>(
  parts: readonly Part[],
  range: Span,
): Generator<[Part, Span]> {
  let partAt = 0;
  for (const part of parts) {
    const from = Math.max(range.start, partAt);
    const to = Math.min(range.start + range.length, partAt + part.length);
    if (from < to) yield [part, { start: from - partAt, length: to - from }];
    partAt += part.length;
  }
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

/** Parts end to end, which may be millions. `readPart` counts from the part's own start. */
function joinParts<Part extends { readonly length: number }>(
  parts: readonly Part[],
  readPart: (part: Part, start: number, count: number) => Int32Array,
  close: () => void,
): TokenStream {
  let length = 0;
  const ends = Float64Array.from(parts, (part) => {
    length += part.length;
    return length;
  });
  return {
    length,
    read(start: number, count: number): Int32Array {
      checkRange(start, count, length);
      const tokens = new Int32Array(count);
      for (let done = 0, at = firstWhere(ends.length, (part) => (ends[part] as number) > start); done < count; at++) {
        const part = parts[at] as Part;
        const left = (ends[at] as number) - start - done;
        const taken = Math.min(left, count - done);
        tokens.set(readPart(part, part.length - left, taken), done);
        done += taken;
      }
      return tokens;
    },
    close,
  };
}

/** Streams end to end. Closing the result closes them all. */
export function concatenate(streams: readonly TokenStream[]): TokenStream {
  return joinParts(
    streams,
    (stream, start, count) => stream.read(start, count),
    () => {
      for (const stream of streams) stream.close();
    },
  );
}

/** Some spans of a stream, end to end. Closing the result closes the stream. */
export function joinSpans(stream: TokenStream, spans: readonly Span[]): TokenStream {
  return joinParts(
    spans,
    (span, start, count) => stream.read(span.start + start, count),
    () => stream.close(),
  );
}
