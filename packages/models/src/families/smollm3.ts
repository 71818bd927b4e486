import { z } from "zod";
import { type Family, refuse, size } from "./family.js";
import { llamaStyleFamily } from "./llama-style.js";
import { readRotary } from "./rope.js";

const fields = {
  /** Despite its name, a 1 marks a layer that has rotary positions. */
  no_rope_layers: z.array(z.literal([0, 1, false, true])).nullish(),
  no_rope_layer_interval: size.default(4),
  use_sliding_window: z.boolean().nullish(),
};

function rotates(json: z.output<z.ZodObject<typeof fields>>, index: number): boolean {
  if (!json.no_rope_layers) return (index + 1) % json.no_rope_layer_interval !== 0;
  return Boolean(json.no_rope_layers[index] ?? refuse("no_rope_layers", "it must list every layer"));
}

/** Llama with no positions at all in some layers (NoPE). */
export const smollm3: Family = llamaStyleFamily({
  modelType: "smollm3",
  classes: ["SmolLM3ForCausalLM", "SmolLM3Model"],
  defaults: {
    vocab_size: 128_256,
    hidden_size: 2048,
    num_hidden_layers: 36,
    num_attention_heads: 16,
    num_key_value_heads: 4,
    max_position_embeddings: 32_768,
    rope_theta: 2_000_000,
    tie_word_embeddings: true,
  },
  fields,
  layerLists: ["layer_types", "no_rope_layers"],
  biasFields: ["attention_bias", "mlp_bias"],
  slides: (json, index) => json.use_sliding_window === true && !rotates(json, index),
  rotary: (json, { index, headSize }) => (rotates(json, index) ? readRotary(json, headSize) : undefined),
});
