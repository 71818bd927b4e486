"""Writes packages/text-generation/test/fixtures/choices/: a tiny random chat model, and transformers' probabilities for some choices."""

import json
import shutil
from pathlib import Path

import torch
from read_choices import load, probabilities
from tiny_models import randomise
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaForCausalLM

FOLDER = Path(__file__).parents[2] / "packages/text-generation/test/fixtures/choices"
TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
WORDS = "bug report fix now later billing fee yes no"
TICKET = "The app stops when I pay my bill, and it took a fee twice."
CHAT = [{"role": "system", "content": "Sort it."}, {"role": "user", "content": TICKET}]
# Those of a case have about as many tokens, or the longer ones would be too unlikely for a mistake to show.
CASES = [
    ("Is it a bug?", ["yes", "no", "later"]),
    ("Kind: ", ["bug", "bug report", "bug report now", "billing", "billing fee"]),
    (f"{TICKET} Kind:", ["bug fix now", "bug fix later", "bug report now", "billing fee now", "no fee now"]),
    (CHAT, ["bug", "billing", "yes"]),
    (CHAT, ["bug", "bug report", "billing", "billing fee"]),
    (CHAT[1:], ["bug fix now", "bug fix later", "bug report now"]),
]


def make_tokenizer():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    trainer = trainers.BpeTrainer(special_tokens=special, initial_alphabet=pre_tokenizers.ByteLevel.alphabet())
    tokenizer.train_from_iterator([f" {WORDS}", *WORDS.split()], trainer)
    return tokenizer


torch.manual_seed(0)
shutil.rmtree(FOLDER, ignore_errors=True)
tokenizer = make_tokenizer()
config = LlamaConfig(
    vocab_size=tokenizer.get_vocab_size(), num_hidden_layers=3, hidden_size=16, num_attention_heads=4, num_key_value_heads=2,
    intermediate_size=12, max_position_embeddings=128, tie_word_embeddings=True, bos_token_id=0, eos_token_id=0,
)  # fmt: skip
model = LlamaForCausalLM(config)
randomise(model)
model.bfloat16().save_pretrained(FOLDER)
tokenizer.save(str(FOLDER / "tokenizer.json"), pretty=False)
settings = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<|endoftext|>", "chat_template": TEMPLATE}
(FOLDER / "tokenizer_config.json").write_text(json.dumps(settings) + "\n")
loaded = load(FOLDER)
expected = [
    {"prompt": prompt, "byLayer": [probabilities(*loaded, prompt, choices, layer) for layer in (1, 2, None)]}
    for prompt, choices in CASES
]
(FOLDER / "expected.json").write_text(json.dumps(expected) + "\n")
