import type { TransformerConfig } from "@offramp/transformer";
import { z } from "zod";
import { type Family, size } from "./family.js";
import { inLayer, llamaStyleFamily } from "./llama-style.js";
import { readRotary } from "./rope.js";

const multiplier = z.number().positive().default(1);
const fields = {
  embedding_multiplier: multiplier,
  attention_multiplier: multiplier,
  residual_multiplier: multiplier,
  logits_scaling: multiplier,
};

function model(json: z.output<z.ZodObject<typeof fields>>): Partial<TransformerConfig> {
  const { embedding_multiplier: embedding, residual_multiplier: branch, logits_scaling: divisor } = json;
  return { multipliers: { embedding, branch, logits: 1 / divisor } };
}

/** Granite 3: Llama with the multipliers of maximal update parametrization. */
export const granite: Family = llamaStyleFamily({
  modelType: "granite",
  classes: ["GraniteForCausalLM", "GraniteModel"],
  fields,
  biasFields: ["attention_bias", "mlp_bias"],
  layer: (json) => ({ mixer: { scale: json.attention_multiplier } }),
  model,
});

// Without these two fields, transformers makes every layer a Mamba layer with eight experts.
const ONLY_ATTENTION = "every layer must be listed as attention, since Mamba layers are not supported";
const NO_EXPERTS = "it must be 0, since experts are not supported";

/** Those of Granite 4 that have neither Mamba layers nor experts. What is left is the MLP that experts would share. */
export const graniteHybrid: Family = llamaStyleFamily({
  modelType: "granitemoehybrid",
  classes: ["GraniteMoeHybridForCausalLM", "GraniteMoeHybridModel"],
  // Two fields of Mamba and the experts are dropped: we would write their 0.0 back as 0, which transformers refuses.
  respell: ({ layers_block_type, time_step_limit, router_aux_loss_coef, ...json }) => ({
    ...json,
    layer_types: layers_block_type ?? json.layer_types,
  }),
  fields: {
    ...fields,
    layer_types: z.array(z.enum(["attention", "full_attention"], ONLY_ATTENTION), ONLY_ATTENTION),
    num_local_experts: z.literal(0, NO_EXPERTS),
    shared_intermediate_size: size.default(1024),
    position_embedding_type: z.enum(["rope", "nope"]).nullish(),
  },
  biasFields: ["attention_bias"],
  rotary: (json, { headSize }) => (json.position_embedding_type === "rope" ? readRotary(json, headSize) : undefined),
  layer: (json) => ({ mixer: { scale: json.attention_multiplier }, mlp: { width: json.shared_intermediate_size } }),
  model,
  modules: {
    "layers.N.mlp.up": inLayer("shared_mlp.input_linear"),
    "layers.N.mlp.down": inLayer("shared_mlp.output_linear"),
  },
});
