// SentencePiece's precompiled normalizer, applied as Hugging Face's Rust library applies it.

/** Letters that join the character after them. A pattern has no name for their class, Unicode's Prepend. */
const PREPENDED = String.raw`\u0d4e\u{111c2}\u{111c3}\u{113d1}\u{1193f}\u{11941}\u{11a84}-\u{11a89}\u{11d46}\u{11f02}`;
/** Whatever can share a grapheme with a neighbour, apart from Hangul jamo and flags, whose graphemes are never short. */
const JOINER = String.raw`\p{M}\p{Grapheme_Extend}\p{Cf}\p{Emoji_Modifier}\r\u0e33\u0eb3${PREPENDED}`;
const JOINED_RUN = new RegExp(`((?:[^${JOINER}]?[${JOINER}])+[^${JOINER}]?)`, "u");
/** In bytes. A longer grapheme is looked up a character at a time. */
const LONGEST_LOOKED_UP = 5;
/** Intl.Segmenter takes quadratic time, so it is given this many UTF-16 units at once. */
const WINDOW = 128;

/**
 * The map is a 32-bit length in bytes, a double-array trie of that length over UTF-8, and then the replacements, each
 * ended by a zero byte. A unit of the trie has 32 bits, little-endian: the byte that leads to it in bits 0 to 7, whether
 * a key ends there in bit 8, and from bit 10 the offset to its children, which bit 9 multiplies by 256. Where a key ends,
 * child 0 has bit 31 set, and the rest of it says where the replacement starts.
 */
export class CharacterMap {
  private readonly trie: Uint32Array;
  private readonly replacements: Buffer;
  /** Filled on first use. Null for a character that stays as it is. */
  private readonly byCodePoint: Map<number, string | null> = new Map();
  private readonly segmenter: Intl.Segmenter = new Intl.Segmenter("en", { granularity: "grapheme" });

  constructor(base64: string) {
    const bytes = Buffer.from(base64, "base64");
    const trieBytes = bytes.length < 4 ? 0 : bytes.readUInt32LE(0);
    if (trieBytes < 4 || 4 + trieBytes > bytes.length) throw new Error("its precompiled_charsmap is cut short");
    this.trie = Uint32Array.from({ length: trieBytes >>> 2 }, (_, at) => bytes.readUInt32LE(4 + 4 * at));
    this.replacements = bytes.subarray(4 + this.trie.byteLength);
  }

  normalize(text: string): string {
    return text
      .split(JOINED_RUN)
      .map((part, at) => (at % 2 === 0 ? this.mapCharacters(part) : this.mapGraphemes(part)))
      .join("");
  }

  private mapGraphemes(text: string): string {
    let result = "";
    for (const grapheme of this.graphemesOf(text)) {
      const isShort = Buffer.byteLength(grapheme) <= LONGEST_LOOKED_UP;
      result += (isShort ? this.lookUp(grapheme) : null) ?? this.mapCharacters(grapheme);
    }
    return result;
  }

  private *graphemesOf(text: string): Generator<string> {
    let rest = text;
    for (let window = WINDOW; rest !== ""; ) {
      const graphemes = Array.from(this.segmenter.segment(rest.slice(0, window)), ({ segment }) => segment);
      // The window's edge may cut a character in two, and with it the grapheme before.
      const whole = window < rest.length ? graphemes.slice(0, -2) : graphemes;
      yield* whole;
      rest = rest.slice(whole.join("").length);
      window = whole.length === 0 ? 2 * window : WINDOW;
    }
  }

  private mapCharacters(text: string): string {
    let result = "";
    let copied = 0;
    for (let at = 0; at < text.length; ) {
      const codePoint = text.codePointAt(at) as number;
      const end = at + (codePoint > 0xffff ? 2 : 1);
      let replacement = this.byCodePoint.get(codePoint);
      if (replacement === undefined) {
        replacement = this.lookUp(text.slice(at, end));
        this.byCodePoint.set(codePoint, replacement);
      }
      if (replacement !== null) {
        result += text.slice(copied, at) + replacement;
        copied = end;
      }
      at = end;
    }
    return result + text.slice(copied);
  }

  /** The replacement of the shortest key that the text starts with. It stands for all of the text. */
  private lookUp(text: string): string | null {
    const offsetOf = (unit: number): number => (unit >>> 10) << (unit & 0x200 ? 8 : 0);
    let children = offsetOf(this.trie[0] as number);
    for (const byte of Buffer.from(text)) {
      const unit = this.trie[children ^ byte] ?? 0;
      if (byte === 0 || (unit & 0x800000ff) !== byte) return null;
      children ^= byte ^ offsetOf(unit);
      if (unit & 0x100) {
        const start = (this.trie[children] ?? 0) & 0x7fffffff;
        const end = this.replacements.indexOf(0, start);
        return this.replacements.toString("utf8", start, end < 0 ? undefined : end);
      }
    }
    return null;
  }
}
