// The one place that touches @huggingface/tokenizers, whose typings resolve to `any` under nodenext.
import { Tokenizer } from "@huggingface/tokenizers";
import type { Model, Step } from "./definition.js";

interface Stages {
  readonly normalizer: { normalize(text: string): string };
  readonly pre_tokenizer: { pre_tokenize_text(text: string): string[]; readonly pattern: RegExp };
  readonly model: { encode(words: string[]): string[] };
  readonly decoder: { decode(tokens: string[]): string };
}

/** The library exports no factory for a single stage, so this builds a tokenizer that has only that one. */
function buildStage<Name extends keyof Stages>(name: Name, settings: Step | Model): Stages[Name] {
  const blank = {
    added_tokens: [],
    normalizer: null,
    pre_tokenizer: null,
    model: { type: "WordPiece", vocab: {} },
    post_processor: null,
    decoder: null,
  };
  const stages: Stages = new Tokenizer({ ...blank, [name]: settings }, {});
  return stages[name];
}

export function libraryNormalizer(step: Step): (text: string) => string {
  const stage = buildStage("normalizer", step);
  return (text) => stage.normalize(text);
}

export function libraryPreTokenizer(step: Step): (text: string) => string[] {
  const stage = buildStage("pre_tokenizer", step);
  return (text) => stage.pre_tokenize_text(text);
}

export function libraryModel(model: Model): (word: string) => string[] {
  const stage = buildStage("model", model);
  return (word) => stage.encode([word]);
}

export function libraryDecoder(decoders: readonly Step[]): (tokens: string[]) => string {
  const stage = buildStage("decoder", { type: "Sequence", decoders });
  return (tokens) => stage.decode(tokens);
}

/** A `Split` step's pattern, translated from Oniguruma's syntax. */
export function splitPattern(step: Step): RegExp {
  return buildStage("pre_tokenizer", step).pattern;
}
