import { Merges } from "./bpe.js";
import { fallbackToken } from "./byte-alphabet.js";
import { type Model, modelVocabulary } from "./definition.js";
import { libraryModel } from "./library.js";
import { Unigram } from "./unigram.js";

/** Turns one pre-tokenized word into ids. BPE and Unigram are our own, for speed; WordPiece is the library's. */
export class WordModel {
  readonly vocabulary: ReadonlyMap<string, number>;
  readonly unknownId: number | undefined;
  readonly encode: (word: string) => number[];

  constructor(private readonly model: Model) {
    this.vocabulary = modelVocabulary(model);
    this.unknownId = model.unk_id ?? (model.unk_token ? this.vocabulary.get(model.unk_token) : undefined);
    if (model.merges !== undefined) {
      const merges = new Merges(model, this.vocabulary);
      this.encode = (word) => {
        const whole = model.ignore_merges ? this.vocabulary.get(word) : undefined;
        return whole === undefined ? merges.apply(this.lookUp(this.letters(word), model.fuse_unk)) : [whole];
      };
    } else if (Array.isArray(model.vocab)) {
      const unigram = new Unigram(model.vocab);
      // Text that spells the unknown token is not unknown.
      const split = (word: string): string[] =>
        unigram.segment(word, this.unknownId).map(({ start, end }) => word.slice(start, end));
      this.encode = (word) => this.lookUp(split(word), true);
    } else {
      const split = model.type === "WordLevel" ? (word: string) => [word] : libraryModel(model);
      this.encode = (word) => this.lookUp(split(word));
    }
  }

  private letters(word: string): string[] {
    const { continuing_subword_prefix: prefix, end_of_word_suffix: suffix } = this.model;
    const letters = Array.from(word);
    if (suffix) letters[letters.length - 1] += suffix;
    return prefix ? letters.map((letter, at) => (at === 0 ? letter : prefix + letter)) : letters;
  }

  private lookUp(tokens: readonly string[], fuseUnknown: boolean = false): number[] {
    const ids: number[] = [];
    for (const token of tokens) {
      const id = this.vocabulary.get(token);
      if (id !== undefined) ids.push(id);
      else ids.push(...(this.asBytes(token) ?? this.asUnknown(fuseUnknown && ids.at(-1) === this.unknownId)));
    }
    return ids;
  }

  private asBytes(token: string): number[] | undefined {
    if (!this.model.byte_fallback) return undefined;
    const ids = Array.from(Buffer.from(token), (byte) => this.vocabulary.get(fallbackToken(byte)));
    return ids.every((id) => id !== undefined) ? ids : undefined;
  }

  /** A model with no unknown token drops what it cannot spell, as it does in transformers. */
  private asUnknown(fused: boolean): number[] {
    return fused || this.unknownId === undefined ? [] : [this.unknownId];
  }
}
