import type { Family } from "./family.js";
import { llamaStyleFamily } from "./llama-style.js";

const DEFAULTS = {
  vocab_size: 151_936,
  intermediate_size: 22_016,
  max_position_embeddings: 32_768,
  num_key_value_heads: 32,
  use_sliding_window: false,
  sliding_window: 4096,
  max_window_layers: 28,
} as const;

export const qwen2: Family = llamaStyleFamily({
  modelType: "qwen2",
  classes: ["Qwen2ForCausalLM", "Qwen2Model"],
  defaults: { ...DEFAULTS, head_dim: null },
  biases: { qkv: true, attentionOutput: false, mlp: false },
  queryKeyNorm: false,
});

export const qwen3: Family = llamaStyleFamily({
  modelType: "qwen3",
  classes: ["Qwen3ForCausalLM", "Qwen3Model"],
  defaults: { ...DEFAULTS, head_dim: 128 },
  biases: { qkv: "attention_bias", attentionOutput: "attention_bias", mlp: false },
  queryKeyNorm: true,
});
