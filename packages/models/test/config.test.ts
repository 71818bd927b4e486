import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../checkpoint/test/scratch.js";
import { relativeError } from "../../kernels/test/closeness.js";
import { RotaryAngles } from "../../transformer/src/rotary.js";
import { readModelConfig } from "../src/model-config.js";
import { ModelFiles } from "../src/model-files.js";
import { expectLogitsOf, expectRefusal, ops } from "./helpers.js";
import { readJson, tinyModel } from "./tiny-model.js";

async function configFrom(json) {
  const folder = scratchFolder();
  writeFileSync(join(folder, "config.json"), JSON.stringify(json));
  return readModelConfig(await ModelFiles.open(folder));
}

const oldRope = (scaling) => ({ rope_parameters: undefined, rope_theta: 100, rope_scaling: scaling });
const llama3 = { rope_type: "llama3", factor: 4, low_freq_factor: 0.2, high_freq_factor: 1 };
const sliding = { use_sliding_window: true, sliding_window: 4, layer_types: undefined };

test.each([
  ["llama", oldRope(null)],
  ["llama", { rope_scaling: {}, rope_theta: 7, partial_rotary_factor: 1, pruned_heads: {}, quantization_config: null }],
  ["llama", { model_type: undefined, architectures: ["LLaMAForCausalLM"], head_dim: undefined }],
  ["llama", { architectures: null, attention_bias: undefined, tie_word_embeddings: undefined }],
  ["llama-linear", oldRope({ type: "linear", factor: 2.5 })],
  ["llama-dynamic", oldRope({ type: "dynamic", factor: 4 })],
  ["llama3-sharded-bf16", oldRope({ ...llama3, original_max_position_embeddings: 8 })],
  ["llama3-sharded-bf16", { ...oldRope(llama3), original_max_position_embeddings: 8 }],
  ["qwen2", { model_type: undefined, attention_bias: false }],
  ["qwen2", { ...sliding, use_sliding_window: false, max_window_layers: 0 }],
  ["qwen2", { ...sliding, max_window_layers: 3 }],
  ["qwen3", { ...sliding, max_window_layers: 0, sliding_window: 9 }],
  ["gpt2", { n_ctx: 1024, tie_word_embeddings: undefined, reorder_and_upcast_attn: true }],
  ["gpt2", { n_ctx: 9, n_positions: undefined, model_type: undefined }],
  ["gpt2", { n_embd: 768, hidden_size: 8, n_head: undefined, num_attention_heads: 2, architectures: ["GPT2Model"] }],
  ["gpt2", { n_layer: undefined, num_hidden_layers: 3, n_positions: undefined, max_position_embeddings: 9 }],
])("%s is the same model with %j", async (variant, fields) => {
  await expectLogitsOf(variant, tinyModel(variant, { "config.json": fields }));
});

test.each([
  ["gpt2", {}, { vocabSize: 50257, layers: 12, heads: 12, ffn: 3072, maxPositions: 1024, tiedEmbeddings: true }],
  ["llama", { num_attention_heads: 64 }, { kvHeads: 64, headSize: 64, ffn: 11008, maxPositions: 2048 }],
  ["llama", {}, { vocabSize: 32000, rotaryBase: 10000, normEpsilon: 1e-6, tiedEmbeddings: false }],
  ["qwen2", { num_attention_heads: 64 }, { kvHeads: 32, headSize: 64, ffn: 22016, maxPositions: 32768 }],
  ["qwen3", { num_attention_heads: 64, num_key_value_heads: null }, { kvHeads: 64, headSize: 128, vocabSize: 151936 }],
])("%s with only %j has its own defaults", async (family, fields, expected) => {
  const config = await configFrom({ model_type: family, ...fields });
  const [{ mixer, mlp }] = config.layerSpecs;
  const layer = { ...mixer.heads, ffn: mlp.width, rotaryBase: mixer.rotary?.base, normEpsilon: config.norm.epsilon };
  expect({ ...config, ...layer }).toMatchObject(expected);
});

test.each([
  ["llama", { sliding_window: 4 }, [4, 4, 4]],
  ["llama", { sliding_window: 4, use_sliding_window: false }, [0, 0, 0]],
  ["qwen2", { ...sliding, max_window_layers: 2 }, [0, 0, 4]],
  ["qwen3", { ...sliding, layer_types: ["full_attention", "sliding_attention", "full_attention"] }, [0, 4, 0]],
])("%s with %j has the windows %j", async (family, fields, windows) => {
  const { layerSpecs } = await configFrom({ model_type: family, num_hidden_layers: 3, ...fields });
  expect(layerSpecs.map(({ mixer }) => mixer.window ?? 0)).toEqual(windows);
});

test.each(readJson(import.meta.dirname, "fixtures", "rotary.json"))(
  "far angles are transformers' for $fields",
  async ({ fields, position, angles }) => {
    const [{ mixer }] = (await configFrom({ model_type: "llama", ...fields })).layerSpecs;
    const ours = RotaryAngles.of(mixer.rotary).tensor(ops, Int32Array.of(position), () => position + 1);
    expect(relativeError(ops.read(ours), angles)).toBeLessThan(1e-6);
  },
);

test.each([
  ["llama", { model_type: "mamba" }, /model_type "mamba".*gpt2, llama, qwen2, qwen3/],
  ["llama", { model_type: "__proto__" }, /model_type "__proto__"/],
  ["llama", { model_type: undefined, architectures: ["BertModel"] }, /architectures \["BertModel"\]/],
  ["llama", { model_type: undefined, architectures: undefined }, /no model_type/],
  ["llama", { architectures: ["LlamaForSequenceClassification"] }, /not a language model/],
  ["llama", { auto_map: { AutoModelForCausalLM: "custom.Model" } }, /auto_map: .*never runs/],
  ["llama", { quantization_config: { quant_method: "gptq" } }, /quantization_config/],
  ["llama", { is_causal: false }, /is_causal/],
  ["llama", { per_layer_config: { 1: { hidden_act: "relu" } } }, /per_layer_config/],
  ["llama", { transformers_weights: "../other.safetensors" }, /transformers_weights/],
  ["llama", { hidden_act: "mish" }, /hidden_act/],
  ["llama", { num_hidden_layers: 1e9 }, /num_hidden_layers/],
  ["llama", { num_key_value_heads: 3 }, /num_key_value_heads/],
  ["llama", { head_dim: 3 }, /head_dim: .*even/],
  ["llama", { partial_rotary_factor: 0.5 }, /partial_rotary_factor/],
  ["llama", { rope_parameters: { partial_rotary_factor: 0.5 } }, /rope_parameters.partial_rotary_factor/],
  ["llama", { rope_parameters: { rope_type: "longrope", long_factor: [1] } }, /longrope needs a short_factor/],
  ["llama", { rope_parameters: { rope_type: "proportional" } }, /"proportional" is not supported/],
  ["llama", { rope_parameters: { full_attention: { rope_theta: 5 } } }, /rope_parameters: "full_attention"/],
  ["llama", oldRope({ rope_type: "llama3" }), /rope_scaling: llama3 needs a factor/],
  ["llama", oldRope({ type: "linear" }), /rope_scaling: linear needs a factor/],
  ["llama", { rope_scaling: { type: "yarn", factor: 4 } }, /rope_scaling: it hides the rope_theta/],
  ["llama", { sliding_window: 0 }, /sliding_window: it must be at least 1/],
  ["llama", { layer_types: Array(3).fill("sliding_attention") }, /layer_types: .* needs a sliding_window/],
  ["qwen2", { sliding_window: 4, layer_types: Array(3).fill("sliding_attention") }, /needs use_sliding_window/],
  ["qwen3", { ...sliding, layer_types: ["full_attention", "sliding_attention"] }, /layer_types: it must list every/],
  ["qwen3", { layer_types: ["linear_attention"] }, /layer_types/],
  ["gpt2", { scale_attn_weights: false }, /scale_attn_weights/],
  ["gpt2", { scale_attn_by_inverse_layer_idx: true }, /scale_attn_by_inverse_layer_idx/],
  ["gpt2", { add_cross_attention: true }, /add_cross_attention/],
  ["gpt2", { pruned_heads: { 0: [1] } }, /pruned_heads/],
  ["gpt2", { num_hidden_layers: 1e9 }, /no model has so many layers/],

  ["llama", { intermediate_size: 13 }, /gate_proj.weight has the shape \[12,8\], where the config needs \[13,8\]/],
  ["llama", { vocab_size: 1e15 }, /embed_tokens.weight has the shape/],
  ["llama", { attention_bias: true }, /q_proj.bias is missing/],
  ["llama-biases", { mlp_bias: false }, /mlp.\w+.bias has no place/],
  ["qwen2", { tie_word_embeddings: false }, /lm_head.weight is missing/],
  ["qwen3", { model_type: "llama", architectures: undefined }, /[qk]_norm.weight has no place/],
  ["gpt2", { n_layer: 4 }, /transformer.h.3.ln_1.weight is missing/],
  ["gpt2", { n_layer: 2 }, /transformer.h.2.* has no place/],
])("%s with %j is refused", async (variant, fields, message) => {
  await expectRefusal(tinyModel(variant, { "config.json": fields }), message);
});
