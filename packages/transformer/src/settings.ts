import { refuseIf } from "@offramp/base";
import { z } from "zod";
import type { LayerSpec, TransformerConfig } from "./config.js";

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
  const headSize = hidden / heads;
  refuseIf(
    hidden % heads !== 0,
    `${heads} heads do not divide the width of ${hidden}. Make \`model.hidden\` a multiple of \`model.heads\`.`,
  );
  refuseIf(
    heads % kvHeads !== 0,
    `${kvHeads} key and value heads do not divide ${heads} heads. Change \`model.kvHeads\` or \`model.heads\`.`,
  );
  refuseIf(
    llama && headSize % 2 !== 0,
    `Rotary positions need heads of even size, but \`model.hidden\` ${hidden} over \`model.heads\` ${heads} is ${headSize}.`,
  );
  refuseIf(
    !llama && kvHeads !== heads,
    `The ${arch} architecture has no grouped-query attention. Make \`model.kvHeads\` equal to \`model.heads\`.`,
  );
  refuseIf(
    !llama && rotaryBase !== undefined,
    `The ${arch} architecture has learned positions. Remove \`model.rotaryBase\`, or use \`model.arch\` llama.`,
  );
  const kind = activation ?? (llama ? "silu" : arch === "bert" ? "gelu" : "gelu-tanh");
  const layer: LayerSpec = {
    mixer: {
      kind: "attention",
      heads: { heads, kvHeads, headSize },
      rotary: llama ? { base: rotaryBase ?? 10_000, size: headSize } : undefined,
      biases: { qkv: !llama, output: !llama },
    },
    mlp: {
      width: ffn ?? (llama ? Math.ceil((8 * hidden) / 3 / 64) * 64 : 4 * hidden),
      activation: { kind, gated: llama },
      bias: !llama,
    },
    norms: arch === "bert" ? "sum" : "before",
  };
  return {
    modelType: arch === "glm" ? "offramp_glm" : arch,
    objective: "next-token",
    vocabSize,
    hidden,
    maxPositions,
    layers,
    layerSpecs: [layer],
    norm: { kind: llama ? "rms" : "layer", epsilon: normEpsilon, bias: !llama },
    learnedPositions: !llama,
    tiedEmbeddings,
    dropout,
    ...(initDeviation !== undefined && { initDeviation }),
    ...(arch === "bert" && { objective: "masks", secondPositions: 2, headTransform: kind, sentenceOrder: true }),
    ...(arch === "glm" && { objective: "blanks", secondPositions: maxPositions + 1 }),
  };
}
