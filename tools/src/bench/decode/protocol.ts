// A contender of `pnpm bench decode` prints `Ready` once it has started, and then answers each request with one line.

export interface Ready {
  readonly device: string;
  /** The bytes of weights that are read for one token. Only ours reports it. */
  readonly weightBytes?: number;
}

/** One way to configure a peer. Its requests carry it as `settings`. */
export type Settings = Readonly<Record<string, string | number | boolean>>;

type Ids = readonly number[];

export type Request =
  /** All of `ids` from an empty cache, with logits for the last. */
  | { readonly kind: "prefill"; readonly ids: Ids }
  /** After `ids`, which are not timed, `tokens` greedy steps. The choice of each token is not timed either. */
  | { readonly kind: "decode"; readonly ids: Ids; readonly tokens: number }
  /** Ours only: passes over `rows` consecutive tokens after the context `ids`, with logits for every row. */
  | { readonly kind: "rows"; readonly ids: Ids; readonly rows: number }
  /** Ours, through the public API, and llama-cpp-python: all of `prompts` at once, with `tokens` new tokens for each. */
  | { readonly kind: "requests"; readonly prompts: readonly Ids[]; readonly tokens: number }
  /** Ours only: decodes after `ids`, and again with the same calls on next to no arithmetic. */
  | { readonly kind: "calls"; readonly ids: Ids }
  /** transformers only. */
  | { readonly kind: "encode"; readonly text: string }
  /** transformers only: the tokens after `ids` whose fp32 logit is within `margin` of the highest. */
  | { readonly kind: "nearTop"; readonly ids: Ids; readonly margin: number };

export interface Replies {
  readonly prefill: { readonly seconds: number; readonly topToken: number };
  /** Of all the steps. */
  readonly decode: { readonly seconds: number };
  /** Of one pass. */
  readonly rows: { readonly seconds: number };
  /** Both count from the start. */
  readonly requests: { readonly seconds: number; readonly firstTokenSeconds: readonly number[] };
  /** At most this part of a token's time is spent outside kernels. */
  readonly calls: { readonly share: number };
  readonly encode: { readonly ids: number[] };
  readonly nearTop: { readonly tokens: number[] };
}

/** What `memory_bandwidth.cc` answers to any line. */
export interface Bandwidth {
  readonly bytesPerSecond: number;
  readonly streams: number;
  readonly prefetchBytes: number;
}
