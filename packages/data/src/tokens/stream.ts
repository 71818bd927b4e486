import { endToEnd, type Span, totalLength } from "./spans.js";

/** The tokens of all the documents, end to end. */
export interface TokenStream {
  readonly length: number;
  /** The corpora of a blend, of which the stream is made. A `Sampler` draws from them by their weights. */
  readonly blend?: readonly { readonly stream: TokenStream; readonly weight: number }[];
  /** Returns a new array. A range that is not wholly inside the stream is an error. */
  read(start: number, count: number): Int32Array;
  close(): void;
}

/** For a pass over a whole stream. */
export const TOKENS_A_READ = 2 ** 20;

export function checkRange(start: number, count: number, length: number): void {
  if (!Number.isInteger(start) || !Number.isInteger(count) || start < 0 || count < 0 || start + count > length) {
    throw new RangeError(`Cannot read ${count} tokens at ${start} from a stream of ${length}.`);
  }
}

/** A stream that is made of parts of `sources`, which close with it. `restAt` says where the tokens at a position are. */
export function composite(
  length: number,
  sources: readonly TokenStream[],
  restAt: (position: number) => Span & { part: Pick<TokenStream, "read"> },
): TokenStream {
  return {
    length,
    read(start: number, count: number): Int32Array {
      checkRange(start, count, length);
      const tokens = new Int32Array(count);
      for (let done = 0; done < count; ) {
        const rest = restAt(start + done);
        tokens.set(rest.part.read(rest.start, Math.min(rest.length, count - done)), done);
        done += rest.length;
      }
      return tokens;
    },
    close(): void {
      for (const source of sources) source.close();
    },
  };
}

export function concatenate(streams: readonly TokenStream[]): TokenStream {
  return composite(totalLength(streams), streams, endToEnd(streams));
}

/** Some spans of a stream, end to end. */
export function joinSpans(stream: TokenStream, spans: readonly Span[]): TokenStream {
  const restAt = endToEnd(spans);
  return composite(totalLength(spans), [stream], (position) => {
    const { part, start, length } = restAt(position);
    return { part: stream, start: part.start + start, length };
  });
}
