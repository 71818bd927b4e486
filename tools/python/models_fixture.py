"""Writes packages/models/test/fixtures/: tiny models as transformers saves them, and the logits that it gives."""

import json
import shutil
from pathlib import Path

import torch
from tiny_models import POSITIONS, VOCABULARY, make_model, randomise, save_tokenizer, short
from transformers import AutoModelForCausalLM, LlamaConfig
from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding

FOLDER = Path(__file__).parents[2] / "packages/models/test/fixtures"
ORIGINAL = "original_max_position_embeddings"


def rope(kind, **fields):
    return {"rope_parameters": {"rope_type": kind, "rope_theta": 100.0, **fields}}


def gated(arch, tied, **fields):
    return make_model(arch, "silu", tied, kv_heads=1, **fields)


# With heads of 8, these leave one pair as it is, blend one or two, and slow the rest.
LLAMA3 = rope("llama3", factor=4.0, low_freq_factor=0.2, high_freq_factor=1.0, **{ORIGINAL: 8})
YARN = rope("yarn", factor=3.0, beta_fast=0.4, beta_slow=0.1, **{ORIGINAL: 3})

# Each is built only when its turn comes, so that adding one at the end leaves the others as they are.
VARIANTS = {
    "gpt2-untied-fp16": lambda: make_model("gpt2", "gelu", tied=False).half(),
    "llama-biases": lambda: gated("llama", True, attention_bias=True, mlp_bias=True, head_dim=6, pretraining_tp=2),
    "llama-linear": lambda: gated("llama", True, **rope("linear", factor=2.5)).half(),
    "llama-dynamic": lambda: gated("llama", True, **rope("dynamic", factor=4.0)).bfloat16(),
    "llama3-sharded-bf16": lambda: gated("llama", False, head_dim=8, **LLAMA3).bfloat16(),
    "qwen2": lambda: gated("qwen2", True),
    "qwen3": lambda: gated("qwen3", False, head_dim=6),
    "qwen3-biases-yarn": lambda: gated("qwen3", True, head_dim=8, attention_bias=True, **YARN).bfloat16(),
}

# The sizes of real models, where a rounding that differs from transformers' shows.
LONG_ROTARY = [
    {"head_dim": 64, "rope_theta": 100000.0},
    {"head_dim": 64, "rope_scaling": {"type": "linear", "factor": 3.0}},
    {"head_dim": 64, "rope_theta": 500000.0, "rope_scaling": {
        "rope_type": "llama3", "factor": 32.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, ORIGINAL: 8192}},
    {"head_dim": 128, "rope_theta": 1000000.0, "rope_scaling": {"type": "yarn", "factor": 4.0, ORIGINAL: 32768}},
    {"head_dim": 64, "rope_scaling": {
        "rope_type": "yarn", "factor": None, "truncate": False, "mscale": 1.0, "mscale_all_dim": 0.7, ORIGINAL: 4096}},
    {"head_dim": 64, ORIGINAL: 2048, "rope_scaling": {"rope_type": "yarn", "factor": 5.0, "attention_factor": 1.5}},
]  # fmt: skip


def write_json(name, value):
    (FOLDER / name).write_text(json.dumps(value) + "\n")


def record(name, model):
    randomise(model)
    shutil.rmtree(FOLDER / name, ignore_errors=True)
    model.save_pretrained(FOLDER / name, max_shard_size="2KB" if "sharded" in name else "1GB")
    save_tokenizer(FOLDER / name)
    ids = torch.randint(1, VOCABULARY, (1, POSITIONS))
    # Loaded again, because casting a model to 16 bits also rounds its rotary frequencies.
    with torch.random.fork_rng():
        model = AutoModelForCausalLM.from_pretrained(FOLDER / name, dtype=torch.float32)
    greedy = model.generate(ids[:, :2], max_new_tokens=POSITIONS - 2, do_sample=False, eos_token_id=None)
    logits = [short(row) for row in model(ids).logits[0]]
    write_json(f"{name}.json", {"ids": ids[0].tolist(), "logits": logits, "greedy": greedy[0, 2:].tolist()})


def long_angles(fields, position=30000):
    fields = {"max_position_embeddings": 131072, **fields}
    embedding = LlamaRotaryEmbedding(LlamaConfig(**json.loads(json.dumps(fields))))
    tables = embedding(torch.zeros(1), torch.tensor([[position]]))
    angles = torch.cat([table[0, 0, : fields["head_dim"] // 2] for table in tables])
    return {"fields": fields, "position": position, "angles": short(angles)}


torch.manual_seed(0)
for name, model in {"gpt2": make_model("gpt2", "gelu-tanh", tied=True), "llama": gated("llama", False)}.items():
    record(name, model)
for name, build in VARIANTS.items():
    record(name, build())
write_json("rotary.json", [long_angles(fields) for fields in LONG_ROTARY])
