// Tells documents with the same tokens apart from others, in 16 bytes a document.

import { setImmediate } from "node:timers/promises";
import type { Tokenizer } from "@offramp/tokenizer";
import { firstWhere, type Span, totalLength } from "./spans.js";
import { TOKENS_A_READ, type TokenStream } from "./stream.js";

/** A stream, with the lengths of its documents in order. */
export interface Documents {
  readonly stream: TokenStream;
  /** A negative length stands for that many tokens which are not to be read. */
  lengths(): Iterable<number>;
}

export interface Fingerprints {
  /** [documents]: 53 bits of each one's hash, or NaN, which equals nothing, for tokens that were not read. */
  readonly hashes: Float64Array;
  /** [documents]: where each ends in the stream. */
  readonly ends: Float64Array;
}

/**
 * An end-of-text token inside a document ends one too, unless it may only close a turn of a chat. The start token does
 * not count, so a document is the same in a token pair that was made without it. `onRead` is called now and then.
 */
export async function fingerprintsOf(
  { stream, lengths }: Documents,
  { endOfTextId, beginOfTextId = -1, hasChatTemplate }: Tokenizer,
  onRead?: () => void,
): Promise<Fingerprints> {
  let [hashes, ends] = [new Float64Array(1024), new Float64Array(1024)];
  let [count, at, start, high, low] = [0, 0, 0, 1, 2];
  const add = (hash: number): void => {
    if (count === ends.length) [hashes, ends] = [grown(hashes), grown(ends)];
    hashes[count] = hash;
    ends[count++] = at;
    [start, high, low] = [at, 1, 2];
  };
  let block: Int32Array = new Int32Array(0);
  let blockStart = 0;
  for (const length of lengths()) {
    const end = at + Math.abs(length);
    if (length < 0) {
      at = end;
      add(Number.NaN);
    }
    while (at < end) {
      if (at >= blockStart + block.length) {
        if (at > 0) await setImmediate().then(onRead);
        [blockStart, block] = [at, stream.read(at, Math.min(TOKENS_A_READ, stream.length - at))];
      }
      const id = block[at++ - blockStart] as number;
      if (id !== beginOfTextId) {
        high = Math.imul(high ^ id, 0x9e3779b1);
        high ^= high >>> 15;
        low = Math.imul(low + id + 1, 0x85ebca6b);
        low ^= low >>> 13;
      }
      if (at === end || (id === endOfTextId && (!hasChatTemplate || at === start + 1))) {
        add(at === start + 1 ? Number.NaN : (high >>> 11) * 2 ** 32 + (low >>> 0));
      }
    }
  }
  return { hashes: hashes.subarray(0, count), ends: ends.subarray(0, count) };
}

function grown(values: Float64Array): Float64Array<ArrayBuffer> {
  const larger = new Float64Array(Math.ceil(1.5 * values.length));
  larger.set(values);
  return larger;
}

export function spanOf({ ends }: Fingerprints, document: number): Span {
  const start = ends[document - 1] ?? 0;
  return { start, length: (ends[document] as number) - start };
}

/** The documents whose hash passes `test`, which sees each in turn. */
export function spansWhere(documents: Fingerprints, test: (hash: number) => boolean): Span[] {
  const spans: Span[] = [];
  documents.hashes.forEach((hash, document) => {
    if (test(hash)) spans.push(spanOf(documents, document));
  });
  return spans;
}

/** Hashes to look up. A `Set` holds only 2^24, at several times the memory. */
export class HashList {
  private readonly sorted: Float64Array;

  constructor(parts: readonly Float64Array[]) {
    this.sorted = new Float64Array(totalLength(parts));
    let done = 0;
    for (const hashes of parts) {
      this.sorted.set(hashes, done);
      done += hashes.length;
    }
    this.sorted.sort();
  }

  get length(): number {
    return this.sorted.length;
  }

  /** The same place for equal hashes, or -1. */
  indexOf(hash: number): number {
    const at = firstWhere(this.sorted.length, (index) => !((this.sorted[index] as number) < hash));
    return this.sorted[at] === hash ? at : -1;
  }
}
