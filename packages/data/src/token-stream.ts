/** The tokens of all the documents, end to end. */
export interface TokenStream {
  readonly length: number;
  /** Returns a new array. A range that is not wholly inside the stream is an error. */
  read(start: number, count: number): Int32Array;
  close(): void;
}

export interface Span {
  readonly start: number;
  readonly length: number;
}

export function checkRange(start: number, count: number, length: number): void {
  if (!Number.isInteger(start) || !Number.isInteger(count) || start < 0 || count < 0 || start + count > length) {
    throw new RangeError(`Cannot read ${count} tokens at ${start} from a stream of ${length}.`);
  }
}

/** Some spans of a stream, end to end. Closing the result closes the stream. */
export function joinSpans(stream: TokenStream, spans: readonly Span[]): TokenStream {
  const length = spans.reduce((sum, span) => sum + span.length, 0);
  return {
    length,
    read(start: number, count: number): Int32Array {
      checkRange(start, count, length);
      const tokens = new Int32Array(count);
      let spanAt = 0;
      for (const span of spans) {
        const from = Math.max(start, spanAt);
        const to = Math.min(start + count, spanAt + span.length);
        if (from < to) tokens.set(stream.read(span.start + from - spanAt, to - from), from - start);
        spanAt += span.length;
      }
      return tokens;
    },
    close: () => stream.close(),
  };
}
