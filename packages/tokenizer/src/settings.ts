// What a config's schema needs. It is an entry of its own, so that `--help` loads no more than this.

export const TOKENIZER_KINDS = ["byte-bpe", "wordpiece", "unigram", "fallback-bpe"] as const;
export type TokenizerKind = (typeof TOKENIZER_KINDS)[number];
