import { z } from "zod";
import { ACTIVATION_NAMES, activation, type Family, fixed, size } from "./family.js";

export const llama: Family = {
  modelType: "llama",
  describes: (config) => config.norm === "rms" && config.rotaryBase !== undefined && !config.bias && config.gated,
  schema: z
    .object({
      vocab_size: size,
      num_hidden_layers: size,
      hidden_size: size,
      num_attention_heads: size,
      num_key_value_heads: size.nullish(),
      head_dim: size.nullish(),
      intermediate_size: size,
      max_position_embeddings: size.default(2048),
      rms_norm_eps: z.number().positive().default(1e-6),
      hidden_act: activation.prefault("silu"),
      tie_word_embeddings: z.boolean().default(false),
      attention_dropout: z.number().min(0).lt(1).default(0),
      // transformers 5 moved the base into rope_parameters.
      rope_theta: z.number().positive().nullish(),
      rope_parameters: z
        .strictObject({
          rope_type: z.literal("default", "only default is supported").optional(),
          rope_theta: z.number().positive().optional(),
        })
        .nullish(),
      rope_scaling: fixed(null),
      attention_bias: fixed(false),
      mlp_bias: fixed(false),
    })
    .refine((json) => json.num_attention_heads % (json.num_key_value_heads ?? 1) === 0, {
      path: ["num_key_value_heads"],
      error: "it must divide num_attention_heads",
    })
    .refine((json) => (json.head_dim ?? json.hidden_size / json.num_attention_heads) % 2 === 0, {
      path: ["num_attention_heads"],
      error: "each head must have an even size",
    })
    .transform((json) => ({
      vocabSize: json.vocab_size,
      layers: json.num_hidden_layers,
      hidden: json.hidden_size,
      heads: json.num_attention_heads,
      kvHeads: json.num_key_value_heads ?? json.num_attention_heads,
      headSize: json.head_dim ?? json.hidden_size / json.num_attention_heads,
      ffn: json.intermediate_size,
      maxPositions: json.max_position_embeddings,
      norm: "rms",
      normEpsilon: json.rms_norm_eps,
      rotaryBase: json.rope_parameters?.rope_theta ?? json.rope_theta ?? 10_000,
      activation: json.hidden_act,
      gated: true,
      bias: false,
      tiedEmbeddings: json.tie_word_embeddings,
      dropout: json.attention_dropout,
    })),
  toJson: (config) => ({
    architectures: ["LlamaForCausalLM"],
    vocab_size: config.vocabSize,
    num_hidden_layers: config.layers,
    hidden_size: config.hidden,
    num_attention_heads: config.heads,
    num_key_value_heads: config.kvHeads,
    head_dim: config.headSize,
    intermediate_size: config.ffn,
    max_position_embeddings: config.maxPositions,
    rms_norm_eps: config.normEpsilon,
    hidden_act: ACTIVATION_NAMES[config.activation],
    tie_word_embeddings: config.tiedEmbeddings,
    attention_dropout: config.dropout,
    rope_theta: config.rotaryBase,
  }),
  prefix: "model.",
  modules: {
    embedding: { names: ["model.embed_tokens"] },
    "layers.N.attention.norm": { names: ["model.layers.N.input_layernorm"] },
    "layers.N.attention.qkv": { names: ["q", "k", "v"].map((part) => `model.layers.N.self_attn.${part}_proj`) },
    "layers.N.attention.output": { names: ["model.layers.N.self_attn.o_proj"] },
    "layers.N.mlp.norm": { names: ["model.layers.N.post_attention_layernorm"] },
    "layers.N.mlp.up": { names: ["model.layers.N.mlp.gate_proj", "model.layers.N.mlp.up_proj"] },
    "layers.N.mlp.down": { names: ["model.layers.N.mlp.down_proj"] },
    norm: { names: ["model.norm"] },
    output: { names: ["lm_head"] },
  },
};
