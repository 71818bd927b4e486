import { type AddedTokenSplit, createAddedTokenSplit } from "./added-tokens.js";
import { type AddedToken, type Definition, stepsOf } from "./definition.js";
import { createNormalizer, type Normalize } from "./normalizer.js";
import { createPreTokenizer, type PreTokenizer } from "./pre-tokenizer.js";
import { detached } from "./strings.js";
import type { WordModel } from "./word-model.js";

const CACHED_WORDS = 200_000;
const LONGEST_CACHED_WORD = 48;

/** The same tokenizer, without the space that SentencePiece's kinds, and some others, put before a text. */
export function withoutPrefixSpace(definition: Definition): Definition {
  const normalizers = stepsOf(definition.normalizer).filter(({ type }) => type !== "Prepend" && type !== "Strip");
  const pretokenizers = stepsOf(definition.pre_tokenizer).map((step) => ({ ...step, add_prefix_space: false }));
  return {
    ...definition,
    normalizer: { type: "Sequence", normalizers },
    pre_tokenizer: { type: "Sequence", pretokenizers },
  };
}

/** Runs text through the added tokens, the normalizer, the pre-tokenizer and the model. It adds no tokens. */
export class Encoder {
  private readonly normalize: Normalize;
  private readonly preTokenizer: PreTokenizer;
  private readonly splitRaw: AddedTokenSplit;
  private readonly splitNormalized: AddedTokenSplit;
  /** The special tokens that text must not produce, by id. */
  private readonly forbidden: ReadonlyMap<number, string>;
  private readonly cache: Map<string, readonly number[]> = new Map();

  constructor(
    definition: Definition,
    private readonly model: WordModel,
    specialTokens: "recognized" | "plain text",
  ) {
    this.normalize = createNormalizer(definition.normalizer);
    this.preTokenizer = createPreTokenizer(definition.pre_tokenizer);
    const isActive = (token: AddedToken): boolean => specialTokens === "recognized" || !token.special;
    const active = definition.added_tokens.filter(isActive);
    this.splitRaw = createAddedTokenSplit(active.filter((token) => !token.normalized));
    this.splitNormalized = createAddedTokenSplit(
      active.filter((token) => token.normalized).map((token) => ({ ...token, content: this.normalize(token.content) })),
    );
    const inactive = definition.added_tokens.filter((token) => !isActive(token) && token.id !== model.unknownId);
    this.forbidden = new Map(inactive.map(({ id, content }) => [id, content]));
  }

  /** Some tokenizers put a space before the start of the input, but not before text that follows a special token. */
  encode(text: string, startsInput: boolean = true): number[] {
    const ids: number[] = [];
    let atStart = startsInput;
    for (const raw of this.splitRaw(text)) {
      for (const part of typeof raw === "number" ? [raw] : this.splitNormalized(this.normalize(raw))) {
        if (typeof part === "number") ids.push(part);
        else this.appendWords(this.preTokenizer.split(part, atStart), ids);
        atStart = false;
      }
    }
    return ids;
  }

  private appendWords(words: readonly string[], ids: number[]): void {
    for (const word of words) {
      for (const id of this.cache.get(word) ?? this.encodeWord(word)) ids.push(id);
    }
  }

  private encodeWord(word: string): readonly number[] {
    let ids = this.model.encode(this.preTokenizer.spell(word));
    // A Unigram vocabulary holds its special tokens as ordinary pieces, so the model can find them by itself.
    if (ids.some((id) => this.forbidden.has(id))) {
      ids = ids.flatMap((id) => (this.forbidden.has(id) ? this.spellOut(id) : id));
    }
    if (word.length <= LONGEST_CACHED_WORD) {
      if (this.cache.size === CACHED_WORDS) this.cache.clear();
      this.cache.set(detached(word), ids);
    }
    return ids;
  }

  private spellOut(specialId: number): number[] {
    return Array.from(this.forbidden.get(specialId) ?? "").flatMap(this.model.encode);
  }
}
