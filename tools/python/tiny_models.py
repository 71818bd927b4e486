"""Tiny transformers models with random weights, for the scripts that make fixtures."""

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, GPT2Config, GPT2LMHeadModel

VOCABULARY, LAYERS, HIDDEN, HEADS, FFN, POSITIONS = 19, 3, 8, 2, 12, 9
ACTIVATIONS = {"gelu": "gelu", "gelu-tanh": "gelu_new", "relu": "relu", "silu": "silu"}


def make_model(arch, activation, tied, kv_heads=HEADS, **fields):
    shared = {"vocab_size": VOCABULARY, "tie_word_embeddings": tied, "bos_token_id": 0, "eos_token_id": 0}
    if arch == "gpt2":
        config = GPT2Config(
            n_layer=LAYERS, n_embd=HIDDEN, n_head=HEADS, n_inner=FFN, n_positions=POSITIONS,
            activation_function=ACTIVATIONS[activation], embd_pdrop=0, attn_pdrop=0, resid_pdrop=0, **shared,
        )  # fmt: skip
        return GPT2LMHeadModel(config)
    config = AutoConfig.for_model(
        arch,
        num_hidden_layers=LAYERS, hidden_size=HIDDEN, num_attention_heads=HEADS, num_key_value_heads=kv_heads,
        intermediate_size=FFN, max_position_embeddings=POSITIONS, hidden_act=ACTIVATIONS[activation],
        rms_norm_eps=1e-5, rope_theta=100.0, **shared, **fields,
    )  # fmt: skip
    return AutoModelForCausalLM.from_config(config)


@torch.no_grad()
def randomise(module):
    """Moves gains off 1 and biases off 0, and makes matrices large, so that a misplaced one shows."""
    for name, parameter in module.named_parameters():
        is_gain = parameter.dim() == 1 and name.endswith("weight")
        parameter.normal_(mean=1.0 if is_gain else 0.0, std=0.3)


def short(values):
    return [float(f"{value:.7g}") for value in values.tolist()]


def save_tokenizer(folder):
    """Its tokens are the letters, from id 1."""
    words = ["<|endoftext|>", *(chr(ord("a") + index) for index in range(VOCABULARY - 1))]
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, unk_token="a"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.add_special_tokens(words[:1])
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
