import type { DocumentEncoder } from "@offramp/tokenizer";
import type { DocumentTokenizer } from "../tokens/special-tokens.js";

/** How many characters of the piece before it a piece is encoded behind. */
export const OVERLAP = 1024;
/** How many tokens in a row both sides of a seam must agree on. */
const LEAST_AGREEMENT = 8;
/** In characters: how long pieces that cannot be stitched are simply encoded again as one. */
const LONGEST_JOINED = 2 ** 18;

/**
 * Joins the tokens of a document's overlapping pieces, which were encoded apart, into those of the whole. The earlier
 * piece is right about the start of the overlap and the later one about its end, so the cut goes where both agree with
 * the overlap encoded alone. That needs no knowledge of the kind of tokenizer.
 */
export class Stitcher {
  /** The latest piece, whose end the next may change. Its first `written` tokens belong to the one before. */
  private held: { text: string; ids: Int32Array; written: number } | undefined;
  /** Takes over the rest of a document that has no seams to be found, such as one letter repeated. */
  private serial: { encoder: DocumentEncoder; written: number } | undefined;

  constructor(
    private readonly tokenizer: DocumentTokenizer,
    private readonly write: (ids: Int32Array) => void,
  ) {}

  /** `text` starts with the last `overlap` characters of the one before, and `ids` are its tokens. */
  add(text: string, overlap: number, ids: Int32Array): void {
    const { held, tokenizer } = this;
    if (this.serial) {
      this.writeSerial(this.serial.encoder.push(text.slice(overlap)));
      return;
    }
    if (!held) {
      this.held = { text, ids, written: 0 };
      return;
    }
    const shared = tokenizer.encodeDocument(text.slice(0, overlap));
    const unwritten = held.ids.subarray(held.written);
    let from = shared.length;
    while (from > 0 && shared[from - 1] === unwritten.at(from - 1 - shared.length)) from--;
    let to = 0;
    while (to < shared.length && shared[to] === ids[to]) to++;
    if (to - from >= LEAST_AGREEMENT) {
      const cut = Math.floor((from + to) / 2);
      this.write(unwritten.subarray(0, cut - shared.length));
      this.held = { text, ids, written: cut };
      return;
    }
    const joined = held.text + text.slice(overlap);
    if (joined.length <= LONGEST_JOINED) {
      this.held = { text: joined, ids: Int32Array.from(tokenizer.encodeDocument(joined)), written: held.written };
    } else {
      this.held = undefined;
      this.serial = { encoder: tokenizer.documentEncoder(), written: held.written };
      this.writeSerial(this.serial.encoder.push(joined));
    }
  }

  endDocument(): void {
    if (this.serial) this.writeSerial(this.serial.encoder.flush());
    else if (this.held) this.write(this.held.ids.subarray(this.held.written));
    this.held = undefined;
    this.serial = undefined;
  }

  private writeSerial(ids: readonly number[]): void {
    const serial = this.serial as { written: number };
    this.write(Int32Array.from(ids).subarray(serial.written));
    serial.written = Math.max(serial.written - ids.length, 0);
  }
}
