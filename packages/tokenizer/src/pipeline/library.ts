// The one place that touches @huggingface/tokenizers, whose typings resolve to `any` under nodenext.

import { Tokenizer } from "@huggingface/tokenizers";
import type { Step } from "./definition.js";

interface Stages {
  readonly normalizer: { normalize(text: string): string };
  /** `pattern` is a `Split` step's, translated from Oniguruma's syntax. */
  readonly pre_tokenizer: { pre_tokenize_text(text: string): string[]; readonly pattern: RegExp };
  readonly decoder: { decode(tokens: string[]): string };
}

/** The library exports no factory for a single stage, so this builds a tokenizer that has only that one. */
export function libraryStage<Name extends keyof Stages>(name: Name, settings: Step): Stages[Name] {
  const blank = {
    added_tokens: [],
    normalizer: null,
    pre_tokenizer: null,
    model: { type: "WordPiece", vocab: {} },
    post_processor: null,
    decoder: null,
  };
  return new Tokenizer({ ...blank, [name]: settings }, {})[name];
}
