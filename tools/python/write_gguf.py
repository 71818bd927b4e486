"""Writes a Hugging Face GPT-2 or Llama model as a Q8_0 GGUF file. The arguments are the folder and the file.

Tensors get the types that llama.cpp's own converter gives them: every matrix is 8-bit, a tied output is left to the
embedding, and norms, biases and learned positions stay fp32. The vocabulary is for grammars: the benchmarks send token ids.
"""

import json
import os
import sys

import gguf
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from transformers.pytorch_utils import Conv1D
from transformers.utils import logging

Q8_0 = gguf.GGMLQuantizationType.Q8_0


def describe_gpt2(writer, config):
    writer.add_feed_forward_length(config.n_inner or 4 * config.n_embd)
    writer.add_layer_norm_eps(config.layer_norm_epsilon)


def describe_llama(writer, config):
    if config.rope_parameters["rope_type"] != "default":
        sys.exit(f"Scaled rotary positions ({config.rope_parameters['rope_type']}) cannot be converted.")
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(config.head_dim)
    writer.add_value_length(config.head_dim)
    writer.add_rope_dimension_count(config.head_dim)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])


ARCHITECTURES = {"gpt2": (gguf.MODEL_ARCH.GPT2, describe_gpt2), "llama": (gguf.MODEL_ARCH.LLAMA, describe_llama)}


def describe_vocabulary(writer, folder, config):
    """Only a byte-level BPE is written. Its rule for splitting text is never used."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    definition = json.loads(tokenizer.backend_tokenizer.to_str())
    if (definition["decoder"] or {}).get("type") != "ByteLevel" or len(tokenizer) != config.vocab_size:
        writer.add_tokenizer_model("none")
        return
    special = {token["id"] for token in definition["added_tokens"] if token["special"]}
    ids = range(len(tokenizer))
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(ids)))
    writer.add_token_types([gguf.TokenType.CONTROL if id in special else gguf.TokenType.NORMAL for id in ids])
    writer.add_token_merges([" ".join(pair) for pair in definition["model"]["merges"]])
    writer.add_bos_token_id(config.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)


def interleave_halves(tensor, head_size):
    """transformers rotates the two halves of a head against each other, and llama.cpp rotates neighbours."""
    return tensor.unflatten(0, (-1, 2, head_size // 2)).transpose(1, 2).flatten(0, 2)


def tensors_in_gguf_layout(model):
    # named_parameters gives a tied matrix once, as the embedding.
    for name, tensor in model.named_parameters():
        module_name, kind = name.rsplit(".", 1)
        if kind == "weight" and isinstance(model.get_submodule(module_name), Conv1D):
            tensor = tensor.T
        if module_name.endswith(("q_proj", "k_proj")):
            tensor = interleave_halves(tensor, model.config.head_dim)
        yield name, tensor.detach().contiguous().numpy()


def write_gguf(folder, path):
    config = AutoConfig.from_pretrained(folder)
    if config.model_type not in ARCHITECTURES:
        sys.exit(f"{folder} holds a {config.model_type} model. Only {' and '.join(ARCHITECTURES)} can be converted.")
    architecture, describe = ARCHITECTURES[config.model_type]
    unfinished = f"{path}.{os.getpid()}.partial"
    writer = gguf.GGUFWriter(unfinished, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    describe_vocabulary(writer, folder, config)
    writer.add_vocab_size(config.vocab_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_head_count(config.num_attention_heads)
    describe(writer, config)

    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, use_safetensors=True)
    for source_name, values in tensors_in_gguf_layout(model):
        name = names.get_name(source_name, try_suffixes=(".weight", ".bias"))
        if values.ndim == 1 or name == "position_embd.weight":
            writer.add_tensor(name, values)
        else:
            writer.add_tensor(name, gguf.quantize(values, Q8_0), raw_dtype=Q8_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    os.replace(unfinished, path)


logging.disable_progress_bar()
write_gguf(*sys.argv[1:])
