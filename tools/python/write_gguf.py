"""Writes a Hugging Face GPT-2 or Llama model as a GGUF file, with none of Offramp's code.

    python write_gguf.py FOLDER FILE [F16|BF16|F32|Q8_0]

As in llama.cpp's own converter, every matrix takes that type, a tied output is left to the embedding, and norms, biases
and learned positions stay fp32. quantize_gguf.py makes the other types from an F16 file.
"""

import json
import os
import sys
from pathlib import Path

import gguf
from safetensors import safe_open

TYPES = {"F16": "MOSTLY_F16", "BF16": "MOSTLY_BF16", "F32": "ALL_F32", "Q8_0": "MOSTLY_Q8_0"}
# llama.cpp knows a rule for splitting text only by its name.
SPLITTING_RULES = {("ByteLevel",): "gpt-2", ("Digits", "ByteLevel"): "smollm"}


def head_size_of(config):
    return config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]


def describe_gpt2(writer, config):
    writer.add_block_count(config["n_layer"])
    writer.add_context_length(config["n_positions"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_feed_forward_length(config.get("n_inner") or 4 * config["n_embd"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])


def describe_llama(writer, config):
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    if rope.get("rope_type", rope.get("type", "default")) != "default":
        sys.exit(f"Scaled rotary positions ({rope}) cannot be converted.")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config.get("num_key_value_heads") or config["num_attention_heads"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_key_length(head_size_of(config))
    writer.add_value_length(head_size_of(config))
    writer.add_rope_dimension_count(head_size_of(config))
    writer.add_rope_freq_base(rope.get("rope_theta") or config.get("rope_theta", 10_000))


ARCHITECTURES = {"gpt2": (gguf.MODEL_ARCH.GPT2, describe_gpt2), "llama": (gguf.MODEL_ARCH.LLAMA, describe_llama)}


def describe_vocabulary(writer, folder, size):
    """Only the tokenizers in SPLITTING_RULES are written. A file with none still takes ids."""
    path = folder / "tokenizer.json"
    definition = json.loads(path.read_text(encoding="utf8")) if path.exists() else {}
    splitter = definition.get("pre_tokenizer") or {"type": None}
    rule = SPLITTING_RULES.get(tuple(step["type"] for step in splitter.get("pretokenizers", [splitter])))
    if not rule:
        writer.add_tokenizer_model("none")
        return
    tokens = {id: (text, gguf.TokenType.NORMAL) for text, id in definition["model"]["vocab"].items()}
    for added in definition["added_tokens"]:
        tokens[added["id"]] = added["content"], gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    texts, types = zip(*(tokens.get(id, (f"[PAD{id}]", gguf.TokenType.UNUSED)) for id in range(size)))
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(rule)
    writer.add_token_list(list(texts))
    writer.add_token_types(list(types))
    # This has the merges, the special tokens' ids and the chat template.
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def interleave_halves(tensor, head_size):
    """transformers rotates the two halves of a head against each other, and llama.cpp rotates neighbours."""
    return tensor.unflatten(0, (-1, 2, head_size // 2)).transpose(1, 2).flatten(0, 2)


def tensors_in_gguf_layout(folder, config, architecture):
    names = gguf.get_tensor_name_map(architecture, config.get("num_hidden_layers") or config["n_layer"])
    is_gpt2 = config["model_type"] == "gpt2"
    for path in sorted(folder.glob("*.safetensors")):
        with safe_open(path, framework="pt") as file:
            for source in file.keys():
                # Old GPT-2 files hold the causal mask.
                if source.endswith((".attn.bias", ".attn.masked_bias")):
                    continue
                name = names.get_name(source, try_suffixes=(".weight", ".bias")) or sys.exit(f"GGUF has no name for {source}.")
                if name == "output.weight" and config.get("tie_word_embeddings", is_gpt2):
                    continue
                tensor = file.get_tensor(source)
                if is_gpt2 and name.startswith("blk.") and tensor.ndim == 2:
                    tensor = tensor.T
                if ".attn_q." in name or ".attn_k." in name:
                    tensor = interleave_halves(tensor, head_size_of(config))
                yield name, tensor.float().contiguous()


def write_gguf(folder, path, type_name="F16"):
    folder = Path(folder)
    config = json.loads((folder / "config.json").read_text(encoding="utf8"))
    if config["model_type"] not in ARCHITECTURES:
        sys.exit(f"{folder} holds a {config['model_type']} model. Only {' and '.join(ARCHITECTURES)} can be converted.")
    architecture, describe = ARCHITECTURES[config["model_type"]]
    unfinished = f"{path}.{os.getpid()}.partial"
    writer = gguf.GGUFWriter(unfinished, gguf.MODEL_ARCH_NAMES[architecture], use_temp_file=True)
    writer.add_file_type(gguf.LlamaFileType[TYPES[type_name]])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    describe(writer, config)
    describe_vocabulary(writer, folder, config["vocab_size"])

    matrix_type = gguf.GGMLQuantizationType[type_name]
    for name, tensor in tensors_in_gguf_layout(folder, config, architecture):
        if tensor.ndim == 1 or name == "position_embd.weight":
            writer.add_tensor(name, tensor.numpy())
        else:
            # PyTorch rounds to fp16 many times faster than NumPy.
            values = tensor.half().numpy() if type_name == "F16" else gguf.quantize(tensor.numpy(), matrix_type)
            writer.add_tensor(name, values, raw_dtype=matrix_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    os.replace(unfinished, path)


if __name__ == "__main__":
    write_gguf(*sys.argv[1:])
