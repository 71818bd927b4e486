import { InputError } from "@offramp/base";
import type { Activation } from "@offramp/kernels";
import { z } from "zod";

/** How rotary frequencies are lowered, so that a model reaches `factor` times as far as it was first trained to. */
export type RotaryScaling =
  | { readonly kind: "linear"; readonly factor: number }
  | {
      readonly kind: "llama3";
      readonly factor: number;
      readonly originalPositions: number;
      /** A pair that turns fewer times than this in the original context is slowed in full. */
      readonly lowFrequencyFactor: number;
      /** One that turns more times than this is left alone. */
      readonly highFrequencyFactor: number;
    }
  | {
      readonly kind: "yarn";
      readonly factor: number;
      readonly originalPositions: number;
      /** A pair that turns fewer times than this in the original context is slowed in full. */
      readonly betaSlow: number;
      /** One that turns more times than this is left alone. */
      readonly betaFast: number;
      /** Whether the blend between those two starts and ends on whole pairs. */
      readonly truncate: boolean;
      /** Multiplies the cosines and sines. */
      readonly attentionFactor: number;
    };

/** Everything that decides a model's arithmetic. Architectures differ by these values alone. */
export interface TransformerConfig {
  readonly vocabSize: number;
  readonly layers: number;
  readonly hidden: number;
  readonly heads: number;
  readonly kvHeads: number;
  readonly headSize: number;
  readonly ffn: number;
  readonly maxPositions: number;
  readonly norm: "layer" | "rms";
  readonly normEpsilon: number;
  /** The base of the rotary frequencies, or undefined for a learned table of positions. */
  readonly rotaryBase: number | undefined;
  readonly rotaryScaling?: RotaryScaling | undefined;
  /** Whether each query and key head passes through an RMS norm before it is rotated. */
  readonly queryKeyNorm: boolean;
  readonly activation: Activation["kind"];
  readonly gated: boolean;
  /** Which layers have biases. The output matrix never has. */
  readonly biases: {
    readonly norm: boolean;
    readonly qkv: boolean;
    readonly attentionOutput: boolean;
    readonly mlp: boolean;
  };
  readonly tiedEmbeddings: boolean;
  /** In training: on the embeddings, the attention probabilities and both residual branches. */
  readonly dropout: number;
  /**
   * What it learns, if not the next token: to fill `blanks` of any length, as GLM does, or `masks` of one token, as BERT
   * does. The latter also has its norms after the sublayers, and a layer and a bias around its output matrix.
   */
  readonly fills?: "blanks" | "masks" | undefined;
  /** The rows of a second learned table: of GLM's positions within a blank, or of BERT's two segments. */
  readonly secondPositions?: number | undefined;
  /** Whether it has BERT's head that tells if two sentences are in order. */
  readonly sentenceOrder?: boolean | undefined;
  /** Of the matrices and tables that are drawn. A saved model does not keep it. */
  readonly initDeviation?: number | undefined;
}

const size = z.int().min(1);

/** What users say about a model. The sizes that have no default here come from a preset. */
export const modelSettingsSchema = z.strictObject({
  arch: z
    .enum(["llama", "gpt2", "bert", "glm"])
    .optional()
    .describe(
      "llama: RMSNorm, rotary positions, gated MLP. gpt2: LayerNorm, learned positions, biases. bert fills masks, and glm blanks",
    ),
  layers: size.optional().describe("Number of layers"),
  hidden: size.optional().describe("Width of the residual stream"),
  heads: size.optional().describe("Attention heads; they must divide the width"),
  kvHeads: size
    .optional()
    .describe("Key and value heads, for grouped-query attention (llama). Default: as many as heads"),
  ffn: size.optional().describe("Width of the MLP. Default: 8/3 of the width for llama, otherwise 4 times"),
  vocabSize: size.optional().describe("Rows of the embedding, and the size of the tokenizer to train"),
  maxPositions: size.optional().describe("Longest context. Default: the sequence length, or the preset's if longer"),
  activation: z
    .enum(["gelu", "gelu-tanh", "relu", "silu"])
    .optional()
    .describe("The MLP's activation. Default: silu for llama, gelu for bert, otherwise gelu-tanh"),
  tiedEmbeddings: z.boolean().default(true).describe("Use the embedding as the output matrix"),
  dropout: z.number().min(0).lt(1).default(0).describe("Dropout on embeddings, attention and residual branches"),
  normEpsilon: z.number().positive().default(1e-5).describe("Added to the variance in norms"),
  rotaryBase: z.number().gt(1).optional().describe("Base of the rotary frequencies (llama). Default: 10000"),
  initDeviation: z.number().positive().optional().describe("Standard deviation of the initial weights. Default: 0.02"),
});

type Needed = "arch" | "layers" | "hidden" | "heads" | "vocabSize" | "maxPositions";
export type ModelSettings = z.input<typeof modelSettingsSchema>;
export type CompleteModelSettings = ModelSettings & { [Key in Needed]-?: NonNullable<ModelSettings[Key]> };

/** Fills in what follows from the architecture, and refuses sizes that do not fit together. */
export function resolveTransformerConfig(settings: CompleteModelSettings): TransformerConfig {
  const { arch, layers, hidden, heads, vocabSize, maxPositions, kvHeads = heads, initDeviation } = settings;
  const { ffn, activation, rotaryBase, tiedEmbeddings, dropout, normEpsilon } = modelSettingsSchema.parse(settings);
  const llama = arch === "llama";
  if (hidden % heads !== 0) {
    throw new InputError(`${heads} heads do not divide the width of ${hidden}. Make --hidden a multiple of --heads.`);
  }
  if (heads % kvHeads !== 0) {
    throw new InputError(`${kvHeads} key and value heads do not divide ${heads} heads. Change --kv-heads or --heads.`);
  }
  if (llama && (hidden / heads) % 2 !== 0) {
    throw new InputError(
      `Rotary positions need heads of even size, but --hidden ${hidden} over --heads ${heads} is ${hidden / heads}.`,
    );
  }
  if (!llama && kvHeads !== heads) {
    throw new InputError(`The ${arch} architecture has no grouped-query attention. Make --kv-heads equal to --heads.`);
  }
  if (!llama && rotaryBase !== undefined) {
    throw new InputError(
      `The ${arch} architecture has learned positions. Remove model.rotaryBase, or use --arch llama.`,
    );
  }
  return {
    vocabSize,
    layers,
    hidden,
    heads,
    kvHeads,
    headSize: hidden / heads,
    ffn: ffn ?? (llama ? Math.ceil((8 * hidden) / 3 / 64) * 64 : 4 * hidden),
    maxPositions,
    norm: llama ? "rms" : "layer",
    normEpsilon,
    rotaryBase: llama ? (rotaryBase ?? 10_000) : undefined,
    queryKeyNorm: false,
    activation: activation ?? (llama ? "silu" : arch === "bert" ? "gelu" : "gelu-tanh"),
    gated: llama,
    biases: { norm: !llama, qkv: !llama, attentionOutput: !llama, mlp: !llama },
    tiedEmbeddings,
    dropout,
    ...(initDeviation !== undefined && { initDeviation }),
    ...(arch === "bert" && { fills: "masks", secondPositions: 2, sentenceOrder: true }),
    ...(arch === "glm" && { fills: "blanks", secondPositions: maxPositions + 1 }),
  };
}
