import type { Family } from "./family.js";
import { inLayer, llamaStyleFamily } from "./llama-style.js";

/** Each branch is normed after it and not before, and queries and keys are normed across all of their heads. */
export const olmo2: Family = llamaStyleFamily({
  modelType: "olmo2",
  classes: ["Olmo2ForCausalLM", "Olmo2Model"],
  defaults: { vocab_size: 50_304, rms_norm_eps: 1e-5 },
  biasFields: ["attention_bias"],
  layer: () => ({ mixer: { queryKeyNorm: "projection" }, norms: "after" }),
  modules: {
    "layers.N.attention.normAfter": inLayer("post_attention_layernorm"),
    "layers.N.mlp.normAfter": inLayer("post_feedforward_layernorm"),
  },
});
