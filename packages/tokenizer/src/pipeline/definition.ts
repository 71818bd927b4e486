/** The parts of tokenizer.json that this package reads. Whatever else the file holds is saved back unchanged. */
export interface Definition {
  readonly added_tokens: readonly AddedToken[];
  readonly normalizer: Step | null;
  readonly pre_tokenizer: PreTokenizerStep | null;
  readonly model: Model;
  readonly post_processor: PostProcessorStep | null;
  readonly decoder: Step | null;
}

/** What is kept of tokenizer_config.json. None of it changes how a text is encoded. */
export interface Settings {
  /** These two name added tokens. Null is saved too, so that loading does not look elsewhere for one. */
  readonly eos_token: string | null;
  readonly bos_token: string | null;
  readonly [key: string]: unknown;
}

/** What runs before and after the model. */
export type Stages = Omit<Definition, "added_tokens" | "model">;

export interface AddedToken {
  readonly id: number;
  readonly content: string;
  readonly special: boolean;
  /** Is matched after the normalizer has run, not before. */
  readonly normalized: boolean;
  readonly single_word: boolean;
  /** Swallows the white space on its left. */
  readonly lstrip: boolean;
  readonly rstrip: boolean;
}

export interface Model {
  /** Old files leave it out. */
  readonly type?: string;
  /** A Unigram model lists [token, score] in order of id. */
  readonly vocab: Readonly<Record<string, number>> | readonly (readonly [string, number])[];
  /** In order of rank. Old files join each pair with a space. */
  readonly merges?: readonly (string | readonly [string, string])[];
  /** Our own field, for SentencePiece's BPE from a GGUF file: a score for each id, which counts instead of `merges`. */
  readonly gguf_scores?: readonly number[];
  readonly dropout?: number | null;
  readonly unk_token?: string | null;
  readonly unk_id?: number | null;
  readonly fuse_unk?: boolean;
  readonly byte_fallback?: boolean;
  readonly ignore_merges?: boolean;
  readonly continuing_subword_prefix?: string | null;
  readonly end_of_word_suffix?: string | null;
  readonly max_input_chars_per_word?: number;
}

export interface Step {
  readonly type: string;
  readonly [setting: string]: unknown;
}

export type SplitBehavior = "Removed" | "Isolated" | "MergedWithPrevious" | "MergedWithNext" | "Contiguous";

export interface PreTokenizerStep extends Step {
  readonly add_prefix_space?: boolean;
  readonly behavior?: SplitBehavior;
  readonly invert?: boolean;
  readonly replacement?: string;
  readonly prepend_scheme?: "always" | "first" | "never";
}

export interface PostProcessorStep extends Step {
  readonly single?: readonly { readonly SpecialToken?: { readonly id: string } }[];
  readonly pair?: readonly Partial<
    Record<"Sequence" | "SpecialToken", { readonly id: string; readonly type_id: number }>
  >[];
  readonly special_tokens?: Readonly<Record<string, { readonly ids: readonly number[] }>>;
  readonly cls?: readonly [string, number];
  readonly sep?: readonly [string, number];
}

/** The steps of a stage in order, with each `Sequence` replaced by its list. */
export function stepsOf<S extends Step>(stage: S | null): S[] {
  if (stage === null) return [];
  if (stage.type !== "Sequence") return [stage];
  const steps = stage.normalizers ?? stage.pretokenizers ?? stage.processors ?? stage.decoders;
  return (steps as S[]).flatMap(stepsOf);
}

/** The model's own tokens, without the added ones. */
export function modelVocabulary({ vocab }: Model): Map<string, number> {
  if (Array.isArray(vocab)) return new Map(vocab.map(([token], id) => [token, id]));
  // Several times as fast as Object.entries on a large vocabulary.
  const ids = vocab as Readonly<Record<string, number>>;
  const vocabulary = new Map<string, number>();
  for (const token of Object.keys(ids)) vocabulary.set(token, ids[token] as number);
  return vocabulary;
}

/** The `vocab` of a model whose tokens are these, in order of id. */
export function vocabOf(tokens: readonly string[]): Record<string, number> {
  return Object.fromEntries(tokens.map((token, id) => [token, id]));
}

/** Looks up one token without building the whole vocabulary. */
export function modelTokenId({ vocab }: Model, token: string): number | undefined {
  if (!Array.isArray(vocab)) return Object.hasOwn(vocab, token) ? (vocab as Record<string, number>)[token] : undefined;
  const id = vocab.findLastIndex(([piece]) => piece === token);
  return id < 0 ? undefined : id;
}

export function pairOf(merge: string | readonly [string, string]): readonly string[] {
  return typeof merge === "string" ? merge.split(" ") : merge;
}

/** How SentencePiece spells a space. */
export const SPACE_MARK = "▁";

/** The decoder of Llama 2's kind of tokenizer. `addsSpace` says that encoding puts a space before a text. */
export function spaceMarkDecoder(addsSpace: boolean): Step {
  const decoders = [
    { type: "Replace", pattern: { String: SPACE_MARK }, content: " " },
    { type: "ByteFallback" },
    { type: "Fuse" },
    ...(addsSpace ? [{ type: "Strip", content: " ", start: 1, stop: 0 }] : []),
  ];
  return { type: "Sequence", decoders };
}

export function specialToken(id: number, content: string): AddedToken {
  return { id, content, single_word: false, lstrip: false, rstrip: false, normalized: false, special: true };
}
