import type { Activation, Heads } from "@offramp/kernels";
import type { Rotary } from "./rotary.js";

export interface AttentionSpec {
  readonly kind: "attention";
  readonly heads: Heads;
  /** Multiplies the scores. Default: 1 / √headSize. */
  readonly scale?: number | undefined;
  /** A token sees only this many, itself included. Default: all before it. */
  readonly window?: number | undefined;
  /** Without it, queries and keys are not rotated. */
  readonly rotary?: Rotary | undefined;
  /** An RMS norm on queries and keys, before they are rotated: over each `head`, or over the whole `projection`. */
  readonly queryKeyNorm?: "head" | "projection" | undefined;
  readonly biases: { readonly qkv: boolean; readonly output: boolean };
}

/** One layer: a sublayer that mixes the tokens, and then an MLP. Each adds a branch f to the residual stream x. */
export interface LayerSpec {
  readonly mixer: AttentionSpec;
  readonly mlp: { readonly width: number; readonly activation: Activation; readonly bias: boolean };
  /**
   * - `before`: x + f(norm(x)), as in GPT-2 and Llama
   * - `after`: x + normAfter(f(x))
   * - `both`: x + normAfter(f(norm(x))), as in Gemma
   * - `sum`: norm(x + f(x)), as in BERT. If one layer has this, all must.
   */
  readonly norms: "before" | "after" | "both" | "sum";
}

/** What a model learns: the next token, to fill `blanks` of any length as GLM does, or `masks` of one token as BERT does. */
export type ObjectiveKind = "next-token" | "blanks" | "masks";

/** Everything that decides a model's arithmetic. Architectures differ by these values alone. */
export interface TransformerConfig {
  /** Its family's `model_type`, under which it is saved. */
  readonly modelType: string;
  readonly objective: ObjectiveKind;
  readonly vocabSize: number;
  readonly hidden: number;
  readonly maxPositions: number;
  readonly layers: number;
  /** From the first layer on. A list that is shorter than the model repeats, so layers that are all alike need one. */
  readonly layerSpecs: readonly LayerSpec[];
  /** Of every norm. */
  readonly norm: {
    readonly kind: "layer" | "rms";
    readonly epsilon: number;
    readonly bias: boolean;
    /** Is added to the stored gains: Gemma's are 1 + weight. */
    readonly gainOffset?: number | undefined;
  };
  /** Whether a table with a row for each position is added to the embedding. */
  readonly learnedPositions?: boolean | undefined;
  /** The rows of a second such table: of GLM's positions within a blank, or of BERT's two segments. */
  readonly secondPositions?: number | undefined;
  /** Of the token's embedding, of each branch as it joins the residual stream, and of the logits. Default: 1. */
  readonly multipliers?: {
    readonly embedding?: number | undefined;
    readonly branch?: number | undefined;
    readonly logits?: number | undefined;
  };
  readonly tiedEmbeddings: boolean;
  /** BERT's head: a layer with this activation and a norm before the output matrix, and a bias after it. */
  readonly headTransform?: Activation["kind"] | undefined;
  /** Whether it has BERT's head that tells if two sentences are in order. */
  readonly sentenceOrder?: boolean | undefined;
  /** In training: on the embeddings, the attention probabilities and both residual branches. */
  readonly dropout: number;
  /** Of the matrices and tables that are drawn. A saved model does not keep it. */
  readonly initDeviation?: number | undefined;
  /** If it was read from a multimodal model: the name of its module there. Nothing in this package reads it. */
  readonly textModule?: string | undefined;
  /** The config.json that this was read from, which is saved with the model. Nothing in this package reads it. */
  readonly source?: Readonly<Record<string, unknown>> | undefined;
}

/** Of the layer that follows `passed` others. */
export function layerSpecAfter({ layerSpecs }: TransformerConfig, passed: number): LayerSpec {
  return layerSpecs[passed % layerSpecs.length] as LayerSpec;
}
