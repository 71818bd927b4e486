import { fromByteAlphabet, fromFallbackToken } from "./byte-alphabet.js";
import { type Definition, type Model, type Step, stepsOf } from "./definition.js";
import { libraryStage } from "./library.js";

export interface StreamDecoder {
  /** The text that this token completes: empty while a character still lacks bytes. */
  push(id: number): string;
  /** Ends the stream. A character that was cut short comes out as U+FFFD. */
  flush(): string;
  /** Whether it holds the bytes of an unfinished character. */
  readonly pending: boolean;
}

/** Turns ids into text in two stages: bytes into whole characters, and then tokens into running text. */
export class Decoder {
  /** By id: raw bytes, or the token's own text. Filled on first use. */
  private readonly pieces: Map<number, Uint8Array | string> = new Map();
  private readonly addedIds: ReadonlySet<number>;
  private readonly toBytes: (token: string) => Uint8Array | undefined;
  private readonly join: (tokens: string[]) => string;

  constructor(
    definition: Definition,
    private readonly tokens: readonly (string | undefined)[],
  ) {
    const steps = stepsOf(definition.decoder);
    const has = (type: string): boolean => steps.some((step) => step.type === type);
    this.addedIds = new Set(has("ByteLevel") ? definition.added_tokens.map(({ id }) => id) : []);
    this.toBytes = has("ByteLevel") ? fromByteAlphabet : has("ByteFallback") ? fromFallbackToken : () => undefined;
    const decoders = steps.filter(({ type }) => type !== "ByteLevel" && type !== "ByteFallback").map(forLibrary);
    const stage = definition.decoder && libraryStage("decoder", { type: "Sequence", decoders });
    this.join = (parts) => stage?.decode(parts) ?? parts.join(" ");
  }

  stream(promptIds: ArrayLike<number>): StreamDecoder {
    const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });
    let previous: string | undefined;
    // A token's text depends on whether one came before it, so it is decoded behind that one.
    const emit = (token: string): string => {
      if (token === "") return "";
      const text = previous === undefined ? this.join([token]) : this.textAfter(previous, token);
      previous = token;
      return text;
    };
    /** The latest bytes since a flush. An unfinished character has at most three. */
    let tail: number[] = [];
    const flush = (): string => {
      tail = [];
      return emit(utf8.decode());
    };
    const push = (id: number): string => {
      const piece = this.pieceOf(id);
      if (piece === undefined) return "";
      if (typeof piece === "string") return flush() + emit(piece);
      tail = [...tail, ...piece.subarray(-3)].slice(-3);
      return emit(utf8.decode(piece, { stream: true }));
    };
    for (let at = 0; at < promptIds.length; at++) push(promptIds[at] as number);
    return {
      push,
      flush,
      get pending(): boolean {
        return endsInsideCharacter(tail);
      },
    };
  }

  bytesOf(id: number): Uint8Array {
    const piece = this.pieceOf(id) ?? new Uint8Array();
    return typeof piece === "string" ? Buffer.from(this.textAfter("a", piece)) : piece;
  }

  private textAfter(previous: string, token: string): string {
    return this.join([previous, token]).slice(this.join([previous]).length);
  }

  private pieceOf(id: number): Uint8Array | string | undefined {
    const token = this.tokens[id];
    if (token === undefined) return undefined;
    if (!this.pieces.has(id)) this.pieces.set(id, this.addedIds.has(id) ? token : (this.toBytes(token) ?? token));
    return this.pieces.get(id);
  }
}

function endsInsideCharacter(bytes: readonly number[]): boolean {
  if ((bytes.at(-1) ?? 0) < 0x80) return false;
  const probe = new TextDecoder();
  probe.decode(Uint8Array.from(bytes), { stream: true });
  return probe.decode() !== "";
}

/** The library's Metaspace always strips a leading space, even for a tokenizer that adds none. */
function forLibrary(step: Step): Step {
  const addsNoSpace = step.prepend_scheme === "never" || step.add_prefix_space === false;
  if (step.type !== "Metaspace" || !addsNoSpace) return step;
  return { type: "Replace", pattern: { String: step.replacement }, content: " " };
}

/** An ideograph is a word by itself, as it is for BERT: otherwise a whole Chinese sentence would be one. */
const CONTINUES_WORD = /^(?!\p{Ideographic})[\p{L}\p{M}\p{N}]/u;

/** Whether one of the model's tokens starts a word. `bytes` are what it stands for in the middle of a text. */
export function isWordStart(model: Model, token: string, bytes: Uint8Array): boolean {
  const prefix = model.continuing_subword_prefix;
  if (prefix) return token === prefix || !token.startsWith(prefix);
  const [first = 0] = bytes;
  if ((first & 0xc0) === 0x80) return false;
  // A character that the token only begins is judged by one that begins the same way. After 0xED, 0xA0 is not UTF-8.
  const filled = Buffer.alloc(4, first === 0xed ? 0x80 : 0xa0);
  filled.set(bytes.subarray(0, 4));
  return !CONTINUES_WORD.test(filled.toString());
}
