import type { Family } from "./family.js";
import { llamaStyleFamily } from "./llama-style.js";

/** Llama with a window on every layer. Versions after the first set `sliding_window` to null. */
export const mistral: Family = llamaStyleFamily({
  modelType: "mistral",
  classes: ["MistralForCausalLM", "MistralModel"],
  defaults: {
    intermediate_size: 14_336,
    num_key_value_heads: 8,
    max_position_embeddings: 131_072,
    sliding_window: 4096,
  },
  biasFields: [],
});
