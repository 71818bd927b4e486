import { z } from "zod";
import { type Family, refuse } from "./family.js";
import { llamaStyleFamily } from "./llama-style.js";

const defaults = {
  vocab_size: 151_936,
  intermediate_size: 22_016,
  max_position_embeddings: 32_768,
  num_key_value_heads: 32,
  sliding_window: 4096,
};

const fields = { use_sliding_window: z.boolean().nullish(), max_window_layers: z.int().default(28) };
type Json = z.output<z.ZodObject<typeof fields>> & { layer_types?: string[] | null | undefined };

const slides = (json: Json, index: number): boolean => !!json.use_sliding_window && index >= json.max_window_layers;

/** transformers cannot run sliding layers whose window is turned off. */
function model({ layer_types, use_sliding_window }: Json): object {
  const isAtOdds = layer_types?.includes("sliding_attention") && !use_sliding_window;
  return isAtOdds ? refuse("layer_types", "a sliding layer needs use_sliding_window") : {};
}

export const qwen2: Family = llamaStyleFamily({
  modelType: "qwen2",
  classes: ["Qwen2ForCausalLM", "Qwen2Model"],
  ...{ defaults, fields, slides, model },
  biasFields: [],
  layer: () => ({ mixer: { biases: { qkv: true, output: false } } }),
});

export const qwen3: Family = llamaStyleFamily({
  modelType: "qwen3",
  classes: ["Qwen3ForCausalLM", "Qwen3Model"],
  ...{ defaults: { ...defaults, head_dim: 128 }, fields, slides, model },
  biasFields: ["attention_bias"],
  layer: () => ({ mixer: { queryKeyNorm: "head" } }),
});
