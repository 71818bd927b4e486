import type { Model, Stages } from "../pipeline/definition.js";
import type { CountedWord } from "./word-counts.js";

/** What sets one kind of trained tokenizer apart. */
export interface Recipe {
  /** Cuts text into the words that are counted. It must match every character. */
  readonly wordPattern: RegExp;
  readonly unknownToken?: string;
  /** A token for each byte, if the kind has those. */
  readonly byteTokens: readonly string[];
  /** Whether the space before a word is part of the word's first token. */
  readonly tokensHoldSpaces: boolean;
  readonly stages: Stages;
  /** The model's vocabulary starts with `reserved`, which is the special tokens and then the bytes. */
  learn(words: readonly CountedWord[], reserved: readonly string[], vocabSize: number): Promise<Model>;
}
