/** The tokens of all the documents, end to end. */
export interface TokenStream {
  readonly length: number;
  /** @internal Where the corpora of a blend lie in the stream. A `Sampler` draws from them by their weights. */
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

/** Streams end to end. Closing the result closes them all. */
export function concatenate(streams: readonly TokenStream[]): TokenStream {
  const length = totalLength(streams);
  return {
    length,
    read(start: number, count: number): Int32Array {
      checkRange(start, count, length);
      const tokens = new Int32Array(count);
      let done = 0;
      for (const [stream, span] of overlaps(streams, { start, length: count })) {
        tokens.set(stream.read(span.start, span.length), done);
        done += span.length;
      }
      return tokens;
    },
    close(): void {
      for (const stream of streams) stream.close();
    },
  };
}

/** Some spans of a stream, end to end. Closing the result closes the stream. */
export function joinSpans(stream: TokenStream, spans: readonly Span[]): TokenStream {
  return concatenate(
    spans.map((span) => ({
      length: span.length,
      read: (start, count) => stream.read(span.start + start, count),
      close: () => stream.close(),
    })),
  );
}
