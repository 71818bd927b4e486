import type { Classifier, Embedder, Generation, Reranker, TextGenerator } from "@offramp/text-generation";
import type { Tokenizer } from "@offramp/tokenizer";

export const KINDS = ["generator", "embedder", "reranker", "classifier"] as const;
export type Kind = (typeof KINDS)[number];

/** What a model of any kind has. */
export interface Loaded {
  readonly engine: Pick<TextGenerator, "stopped" | "dispose" | "device" | "weightType" | "contextLength">;
  /** A live engine answers this between any two passes. */
  ping(): Promise<unknown>;
  readonly tokenizer: Tokenizer;
  /** Whether its last output was not a number. */
  isDamaged: boolean;
}

interface Parts {
  generator: {
    readonly generator: TextGenerator;
    /** Of requests that choose none. */
    readonly decoding: Generation["decoding"];
  };
  embedder: { readonly embedder: Embedder };
  reranker: { readonly reranker: Reranker };
  classifier: { readonly classifier: Classifier };
}

export type Model<Of extends Kind = "generator"> = { [One in Kind]: Loaded & { readonly kind: One } & Parts[One] }[Of];
