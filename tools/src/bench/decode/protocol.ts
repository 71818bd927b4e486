// An entrant's process prints `Ready` once it has started, and then answers each request with one line.

export type Ready = Readonly<Record<string, unknown>>;

export interface Description {
  readonly device: string;
  /** Of the layers' matrices and the output matrix, which are what a token reads. */
  readonly weightBytes: number;
  /** Ours only: how many numbers those matrices hold. */
  readonly weights?: number;
  /** Ours only: a hash of some logits, which any change to the rounding or the kernels changes. */
  readonly fingerprint?: string;
}

/** One way to configure a peer. Its requests carry it as `settings`. */
export type Settings = Readonly<Record<string, string | number | boolean>>;

type Ids = readonly number[];

export type Request =
  /** All of `ids` from an empty cache, with logits for the last. */
  | { readonly kind: "prefill"; readonly ids: Ids }
  /** After `ids`, which are not timed, `tokens` greedy steps. A peer's choice of each token is not timed either. */
  | { readonly kind: "decode"; readonly ids: Ids; readonly tokens: number }
  /** Ours only: passes over `rows` consecutive tokens after the context `ids`, with logits for every row. */
  | { readonly kind: "rows"; readonly ids: Ids; readonly rows: number }
  /** Ours, through the public API, and llama-cpp-python: all of `prompts` at once, with `tokens` new tokens for each. */
  | { readonly kind: "requests"; readonly prompts: readonly Ids[]; readonly tokens: number }
  /** Ours only: decodes after `ids`, and again with the same calls on next to no arithmetic. */
  | { readonly kind: "calls"; readonly ids: Ids }
  /** Writes the logits after each of `ids` to a file, in fp32. transformers.js leaves this to ONNX Runtime GenAI. */
  | { readonly kind: "logits"; readonly ids: Ids; readonly path: string }
  | { readonly kind: "describe" };

export interface Replies {
  readonly prefill: { readonly seconds: number; readonly topToken: number };
  /** The time is that of all the steps, and the token is the one after `ids`. */
  readonly decode: { readonly seconds: number; readonly topToken: number };
  /** Of one pass. */
  readonly rows: { readonly seconds: number };
  /** Both count from the start. */
  readonly requests: { readonly seconds: number; readonly firstTokenSeconds: readonly number[] };
  /** At most this part of a token's time is spent outside kernels. */
  readonly calls: { readonly share: number };
  readonly logits: Record<string, never>;
  readonly describe: Description;
}

/** What `memory_bandwidth.cc` answers to any line. */
export interface Bandwidth {
  readonly bytesPerSecond: number;
  readonly streams: number;
  readonly prefetchBytes: number;
}
