import { layerSpecAfter, type Rotary, type TransformerConfig } from "@offramp/transformer";
import { z } from "zod";
import { ACTIVATION_NAMES, activation, type Family, layerCount, refuse, size } from "./family.js";
import { readRope, ropeFields, ropeToJson } from "./rope.js";

/** How one family with RMS norms, rotary positions and a gated MLP differs from the others. */
interface Dialect extends Pick<Family, "modelType" | "classes"> {
  /** What transformers assumes for an absent field. Null means that the value follows from other fields. */
  readonly defaults: {
    readonly vocab_size: number;
    readonly intermediate_size: number;
    readonly max_position_embeddings: number;
    readonly num_key_value_heads: number | null;
    readonly head_dim: number | null;
    readonly use_sliding_window: boolean;
    readonly sliding_window: number | null;
    readonly max_window_layers: number;
  };
  /** For each projection: that it always or never has a bias, or the field that decides. */
  readonly biases: Readonly<Record<Projection, boolean | "attention_bias" | "mlp_bias">>;
  readonly queryKeyNorm: boolean;
}

const PROJECTIONS = ["qkv", "attentionOutput", "mlp"] as const;
type Projection = (typeof PROJECTIONS)[number];

const MODULES: Family["modules"] = {
  embedding: { names: ["model.embed_tokens"] },
  "layers.N.attention.norm": { names: ["model.layers.N.input_layernorm"] },
  "layers.N.attention.qkv": { names: ["q", "k", "v"].map((part) => `model.layers.N.self_attn.${part}_proj`) },
  "layers.N.attention.queryNorm": { names: ["model.layers.N.self_attn.q_norm"] },
  "layers.N.attention.keyNorm": { names: ["model.layers.N.self_attn.k_norm"] },
  "layers.N.attention.output": { names: ["model.layers.N.self_attn.o_proj"] },
  "layers.N.mlp.norm": { names: ["model.layers.N.post_attention_layernorm"] },
  "layers.N.mlp.up": { names: ["model.layers.N.mlp.gate_proj", "model.layers.N.mlp.up_proj"] },
  "layers.N.mlp.down": { names: ["model.layers.N.mlp.down_proj"] },
  norm: { names: ["model.norm"] },
  output: { names: ["lm_head"] },
};

function biasesOf({ biases }: Dialect, fields: Readonly<Record<string, unknown>>): Record<Projection, boolean> {
  const has = (rule: boolean | string): boolean => (typeof rule === "string" ? fields[rule] === true : rule);
  return { qkv: has(biases.qkv), attentionOutput: has(biases.attentionOutput), mlp: has(biases.mlp) };
}

function biasFields({ biases }: Dialect, config: TransformerConfig): Record<string, boolean> {
  const { mixer, mlp } = layerSpecAfter(config, 0);
  const has = { qkv: mixer.biases.qkv, attentionOutput: mixer.biases.output, mlp: mlp.bias };
  return Object.fromEntries(
    PROJECTIONS.flatMap((name) => (typeof biases[name] === "string" ? [[biases[name], has[name]]] : [])),
  );
}

function schemaOf(dialect: Dialect): z.ZodType<TransformerConfig> {
  const { defaults } = dialect;
  const fields = z.object({
    vocab_size: size.default(defaults.vocab_size),
    num_hidden_layers: layerCount.default(32),
    hidden_size: size.default(4096),
    num_attention_heads: size.default(32),
    num_key_value_heads: size.nullable().default(defaults.num_key_value_heads),
    head_dim: size.nullable().default(defaults.head_dim),
    intermediate_size: size.default(defaults.intermediate_size),
    max_position_embeddings: size.default(defaults.max_position_embeddings),
    rms_norm_eps: z.number().positive().default(1e-6),
    hidden_act: activation.prefault("silu"),
    tie_word_embeddings: z.boolean().default(false),
    attention_dropout: z.number().min(0).lt(1).nullish(),
    attention_bias: z.boolean().nullish(),
    mlp_bias: z.boolean().nullish(),
    use_sliding_window: z.boolean().nullable().default(defaults.use_sliding_window),
    sliding_window: z.int().nullable().default(defaults.sliding_window),
    max_window_layers: z.int().default(defaults.max_window_layers),
    layer_types: z.array(z.enum(["full_attention", "attention", "sliding_attention"])).nullish(),
    ...ropeFields,
  });
  return fields.transform((json, context) => {
    const { num_hidden_layers: layers, num_attention_heads: heads, max_position_embeddings: maxPositions } = json;
    const kvHeads = json.num_key_value_heads ?? heads;
    if (heads % kvHeads !== 0) {
      return refuse(context, "num_key_value_heads", `${kvHeads} does not divide the ${heads} of num_attention_heads`);
    }
    const headSize = json.head_dim ?? Math.floor(json.hidden_size / heads);
    if (headSize === 0 || headSize % 2 !== 0) {
      const field = json.head_dim ? "head_dim" : "num_attention_heads";
      return refuse(context, field, `each head must have an even size, not ${headSize}`);
    }
    const window = json.use_sliding_window ? json.sliding_window : null;
    const slides =
      json.layer_types?.includes("sliding_attention") ?? (window !== null && json.max_window_layers < layers);
    // A window as long as the context hides nothing.
    if (slides && (window ?? 0) < maxPositions) {
      return refuse(context, json.layer_types ? "layer_types" : "sliding_window", "sliding windows are not supported");
    }
    const biases = biasesOf(dialect, json);
    return {
      modelType: dialect.modelType,
      objective: "next-token",
      vocabSize: json.vocab_size,
      layers,
      hidden: json.hidden_size,
      maxPositions,
      norm: { kind: "rms", epsilon: json.rms_norm_eps, bias: false },
      layerSpecs: [
        {
          mixer: {
            kind: "attention",
            heads: { heads, kvHeads, headSize },
            rotary: { ...readRope(json, context), size: headSize },
            queryKeyNorm: dialect.queryKeyNorm ? "head" : undefined,
            biases: { qkv: biases.qkv, output: biases.attentionOutput },
          },
          mlp: { width: json.intermediate_size, activation: { kind: json.hidden_act, gated: true }, bias: biases.mlp },
          norms: "before",
        },
      ],
      tiedEmbeddings: json.tie_word_embeddings,
      dropout: json.attention_dropout ?? 0,
    };
  });
}

export function llamaStyleFamily(dialect: Dialect): Family {
  return {
    modelType: dialect.modelType,
    classes: dialect.classes,
    schema: schemaOf(dialect),
    toJson: (config) => ({
      vocab_size: config.vocabSize,
      num_hidden_layers: config.layers,
      hidden_size: config.hidden,
      num_attention_heads: layerSpecAfter(config, 0).mixer.heads.heads,
      num_key_value_heads: layerSpecAfter(config, 0).mixer.heads.kvHeads,
      head_dim: layerSpecAfter(config, 0).mixer.heads.headSize,
      intermediate_size: layerSpecAfter(config, 0).mlp.width,
      max_position_embeddings: config.maxPositions,
      rms_norm_eps: config.norm.epsilon,
      hidden_act: ACTIVATION_NAMES[layerSpecAfter(config, 0).mlp.activation.kind],
      tie_word_embeddings: config.tiedEmbeddings,
      attention_dropout: config.dropout,
      ...biasFields(dialect, config),
      ...ropeToJson(layerSpecAfter(config, 0).mixer.rotary as Rotary),
    }),
    layersField: "num_hidden_layers",
    prefix: "model.",
    buffers: /(^|\.)rotary_emb\.inv_freq$/,
    modules: MODULES,
  };
}
