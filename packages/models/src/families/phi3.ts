import { z } from "zod";
import { type JsonObject, jsonObject } from "../settings-json.js";
import { type Family, fixed } from "./family.js";
import { inLayer, llamaStyleFamily } from "./llama-style.js";
import { readRotary } from "./rope.js";

/** The published models name a copy of the class that transformers has itself, and uses instead. */
const namesUsualCode = z.object({ AutoModelForCausalLM: z.string().regex(/(^|--)modeling_phi3\.Phi3ForCausalLM$/) });

/** The first releases called longrope "su", and then "yarn". */
function withLongrope(value: unknown): unknown {
  const rope = jsonObject.safeParse(value).data;
  const key = rope?.rope_type === undefined ? "type" : "rope_type";
  return rope?.[key] === "su" || rope?.[key] === "yarn" ? { ...rope, [key]: "longrope" } : value;
}

function respell(json: JsonObject): JsonObject {
  return {
    ...json,
    auto_map: namesUsualCode.safeParse(json.auto_map).success ? undefined : json.auto_map,
    rope_scaling: withLongrope(json.rope_scaling),
    rope_parameters: withLongrope(json.rope_parameters),
  };
}

/** Phi-3, Phi-3.5 and Phi-4. Their files stack the projections as we do, and Phi-4-mini rotates only part of each head. */
export const phi3: Family = llamaStyleFamily({
  modelType: "phi3",
  classes: ["Phi3ForCausalLM", "Phi3Model"],
  respell,
  defaults: {
    vocab_size: 32_064,
    hidden_size: 3072,
    intermediate_size: 8192,
    max_position_embeddings: 4096,
    original_max_position_embeddings: 4096,
    rms_norm_eps: 1e-5,
  },
  fields: {
    resid_pdrop: z.number().min(0).lt(1).nullish(),
    layer_types: z.null("all of Phi's layers are alike").optional(),
    lm_head_bias: fixed(false),
  },
  dropoutFields: ["attention_dropout", "resid_pdrop"],
  biasFields: [],
  rotary: (json, { headSize }) => readRotary(json, headSize, { mayBePartial: true }),
  model: (json) => ({ dropout: json.resid_pdrop || (json.attention_dropout ?? 0) }),
  modules: {
    "layers.N.attention.qkv": inLayer("self_attn.qkv_proj"),
    "layers.N.mlp.up": inLayer("mlp.gate_up_proj"),
  },
});
