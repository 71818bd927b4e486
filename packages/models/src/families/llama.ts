import type { Family } from "./family.js";
import { llamaStyleFamily } from "./llama-style.js";

// pretraining_tp is not read: it only ever cut the same products into slices.
export const llama: Family = llamaStyleFamily({
  modelType: "llama",
  classes: ["LlamaForCausalLM", "LlamaModel"],
  defaults: {
    vocab_size: 32_000,
    intermediate_size: 11_008,
    max_position_embeddings: 2048,
    num_key_value_heads: null,
    head_dim: null,
    // Llama has no window of its own, but transformers' cache applies one to every layer if the config gives it.
    use_sliding_window: true,
    sliding_window: null,
    max_window_layers: 0,
  },
  biases: { qkv: "attention_bias", attentionOutput: "attention_bias", mlp: "mlp_bias" },
  queryKeyNorm: false,
});
