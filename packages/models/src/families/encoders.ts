// BERT's family, as it is read for embeddings and by classifiers. Only BERT itself is also a language model here.
import { z } from "zod";
import { bert } from "./bert.js";
import { ACTIVATION_NAMES, activation, type Family, layerCount, size } from "./family.js";

export interface EncoderFamily extends Family {
  /** A classifier takes its first token's state through the modules `pooler`, with this activation, and `classifier`. */
  readonly poolerActivation: "tanh" | "relu";
  /** Reads config.json for the position of a text's first token. Default: 0. */
  readonly firstPosition?: z.ZodType<number>;
}

export const CLASSIFIER_CLASS = "ForSequenceClassification";

const classesOf = (name: string): Family["classes"] => [`${name}Model`, name + CLASSIFIER_CLASS, `${name}ForMaskedLM`];

const bertEncoder: EncoderFamily = {
  ...bert,
  classes: [...classesOf("Bert"), "BertForPreTraining"],
  poolerActivation: "tanh",
  // The heads, of which any that is in use has been claimed by then.
  buffers: /\.(position|token_type)_ids$|(^|\.)pooler\.|^(cls|lm_head|(pre_)?classifier|vocab_\w+)\./,
  modules: { ...bert.modules, classifier: { names: ["classifier"] } },
};

function robertaFamily(modelType: string, name: string, vocabSize: number): EncoderFamily {
  const renamed = Object.entries(bert.modules).map(([module, { names }]) => [
    module,
    { names: names.map((one) => one.replace(/^bert\./, "roberta.")) },
  ]);
  return {
    ...bertEncoder,
    modelType,
    classes: classesOf(name),
    respell: (json) => ({ vocab_size: vocabSize, ...json }),
    // Positions are counted on from the padding's id.
    firstPosition: z.object({ pad_token_id: z.int().min(0).default(1) }).transform((json) => json.pad_token_id + 1),
    prefix: "roberta.",
    modules: {
      ...Object.fromEntries(renamed),
      pooler: { names: ["classifier.dense"] },
      classifier: { names: ["classifier.out_proj"] },
    },
  };
}

const inDistilledLayer = (...names: string[]): { names: string[] } => ({
  names: names.map((name) => `distilbert.transformer.layer.N.${name}`),
});

const distilbert: EncoderFamily = {
  ...bertEncoder,
  modelType: "distilbert",
  classes: classesOf("DistilBert"),
  poolerActivation: "relu",
  // Sinusoidal positions need nothing, since they are stored as learned ones are.
  schema: z
    .looseObject({
      n_layers: layerCount.default(6),
      dim: size.default(768),
      n_heads: size.default(12),
      hidden_dim: size.default(3072),
      activation: activation.prefault("gelu"),
    })
    .transform((json): unknown => ({
      vocab_size: json.vocab_size,
      max_position_embeddings: json.max_position_embeddings,
      num_hidden_layers: json.n_layers,
      hidden_size: json.dim,
      num_attention_heads: json.n_heads,
      intermediate_size: json.hidden_dim,
      hidden_act: ACTIVATION_NAMES[json.activation],
    }))
    .pipe(bert.schema)
    .transform((config) => ({ ...config, secondPositions: undefined })),
  prefix: "distilbert.",
  modules: {
    embedding: { names: ["distilbert.embeddings.word_embeddings"] },
    positions: { names: ["distilbert.embeddings.position_embeddings"] },
    "embedding.norm": { names: ["distilbert.embeddings.LayerNorm"] },
    "layers.N.attention.qkv": inDistilledLayer("attention.q_lin", "attention.k_lin", "attention.v_lin"),
    "layers.N.attention.output": inDistilledLayer("attention.out_lin"),
    "layers.N.attention.norm": inDistilledLayer("sa_layer_norm"),
    "layers.N.mlp.up": inDistilledLayer("ffn.lin1"),
    "layers.N.mlp.down": inDistilledLayer("ffn.lin2"),
    "layers.N.mlp.norm": inDistilledLayer("output_layer_norm"),
    pooler: { names: ["pre_classifier"] },
    classifier: { names: ["classifier"] },
  },
};

export const ENCODER_FAMILIES: readonly EncoderFamily[] = [
  bertEncoder,
  robertaFamily("roberta", "Roberta", 50_265),
  robertaFamily("xlm-roberta", "XLMRoberta", 30_522),
  distilbert,
];
