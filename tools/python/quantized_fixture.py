"""Writes a tiny quantised model with random codes, as docs/files.md describes one, and records transformers' logits for it.

Run it with no arguments. It writes packages/models/test/quantized/fixtures/.
"""

import json
import shutil
import zlib
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from transformers import LlamaConfig, LlamaForCausalLM

TESTS = Path(__file__).parents[2] / "packages/models/test"
OUT = TESTS / "quantized/fixtures"
INT4 = np.array([-32, -23, -18, -14, -10, -7, -4, -1, 2, 5, 8, 11, 14, 18, 23, 29])
LAYER = "model.layers.0"
# Our name: transformers' modules, and each band's rows and bits.
MATRICES = {
    "embedding": (["model.embed_tokens"], [(19, 6)]),
    "layers.1.attention.qkv": ([f"{LAYER}.self_attn.{part}_proj" for part in "qkv"], [(12, 4), (4, 8)]),
    "layers.1.attention.output": ([f"{LAYER}.self_attn.o_proj"], [(72, 5)]),
    "layers.1.mlp.up": ([f"{LAYER}.mlp.gate_proj", f"{LAYER}.mlp.up_proj"], [(8, 4)]),
    "layers.1.mlp.down": ([f"{LAYER}.mlp.down_proj"], [(72, 4)]),
}
VECTORS = {
    "layers.1.attention.norm": f"{LAYER}.input_layernorm",
    "layers.1.mlp.norm": f"{LAYER}.post_attention_layernorm",
    "norm": "model.norm",
}
HADAMARD = np.array([[(-1) ** bin(row & column).count("1") for column in range(64)] for row in range(64)]) / 8
random = np.random.default_rng(0)


def band(rows, bits, inputs):
    """Its bytes, and the weights that they stand for."""
    blocks = -(-inputs // 64)
    codes = random.integers(int(bits == 8), 2**bits, (rows, blocks, 64), dtype=np.uint8)
    levels = INT4[codes] if bits == 4 else codes.astype(int) - 2 ** (bits - 1)
    scales = torch.tensor(random.normal(0, 0.2 / levels.std(), (rows, blocks))).bfloat16()
    stream = np.unpackbits(codes[..., None], axis=-1, count=bits, bitorder="little").reshape(rows, -1)
    packed = np.hstack([np.packbits(stream, axis=1, bitorder="little"), scales.view(torch.uint8).numpy()])
    return packed, (levels * scales.double().numpy()[..., None] @ HADAMARD).reshape(rows, -1)[:, :inputs]


sizes = dict(hidden_size=72, intermediate_size=4, num_attention_heads=2, num_key_value_heads=1, head_dim=4)
config = LlamaConfig(**sizes, vocab_size=19, num_hidden_layers=1, tie_word_embeddings=True, bos_token_id=0, eos_token_id=0)
model = LlamaForCausalLM(config).requires_grad_(False)
tensors, described = {}, {}
for name, module in VECTORS.items():
    tensors[f"{name}.weight"] = random.normal(1, 0.2, 72).astype(np.float32)
    model.get_submodule(module).weight.copy_(torch.tensor(tensors[f"{name}.weight"]))
for name, (modules, bands) in MATRICES.items():
    weights = [model.get_submodule(module).weight for module in modules]
    inputs = weights[0].shape[1]
    packed, values = zip(*(band(rows, bits, inputs) for rows, bits in bands))
    for index, rows in enumerate(packed):
        sums = [zlib.crc32(rows[first : first + 64].tobytes()) for first in range(0, len(rows), 64)]
        tensors[f"{name}.weight.{index}"] = rows
        tensors[f"{name}.weight.{index}.checksums"] = np.array(sums, "<u4").view(np.uint8).reshape(-1, 4)
    values = np.vstack(values)
    if not name.endswith("down"):
        tensors[f"{name}.weight.inputScales"] = random.uniform(0.5, 2, inputs).astype(np.float32)
        values = values * tensors[f"{name}.weight.inputScales"]
    for weight, part in zip(weights, torch.tensor(values).split([len(weight) for weight in weights])):
        weight.copy_(part)
    described[f"{name}.weight"] = {"inputs": inputs, "bands": [f"int{bits}" for _, bits in bands]}

folder = OUT / "version-1"
config.save_pretrained(folder)
shutil.copy(TESTS / "fixtures/llama/tokenizer.json", folder)
metadata = {"formatVersion": "1", "weightType": "int4", "baseHash": "0" * 64, "matrices": json.dumps(described)}
save_file(tensors, folder / "offramp_weights.safetensors", metadata)
ids = [3, 1, 4, 1, 5, 9, 2, 6]
logits = model(torch.tensor([ids])).logits.flatten().tolist()
(OUT / "version-1.json").write_text(json.dumps({"ids": ids, "logits": [float(f"{one:.7g}") for one in logits]}) + "\n")

try:
    LlamaForCausalLM.from_pretrained(folder)
except OSError as refusal:
    print(f"As it should, transformers refuses the folder: {refusal}")
else:
    raise SystemExit("transformers took the folder for plain weights")
