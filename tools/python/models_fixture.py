"""Writes packages/models/test/fixtures/: tiny models as transformers saves them, and the logits that it gives."""

import json
from pathlib import Path

import torch
from tiny_models import POSITIONS, VOCABULARY, make_model, randomise
from tokenizers import Tokenizer, models, pre_tokenizers

FOLDER = Path(__file__).parents[2] / "packages/models/test/fixtures"

torch.manual_seed(0)
for name, model in {
    "gpt2": make_model("gpt2", "gelu-tanh", tied=True),
    "llama": make_model("llama", "silu", tied=False, kv_heads=1),
}.items():
    randomise(model)
    model.save_pretrained(FOLDER / name)
    words = ["<|endoftext|>", *(chr(ord("a") + index) for index in range(VOCABULARY - 1))]
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, unk_token="a"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.add_special_tokens(words[:1])
    tokenizer.save(str(FOLDER / name / "tokenizer.json"), pretty=False)
    ids = torch.randint(1, VOCABULARY, (1, POSITIONS))
    model.eval()
    greedy = model.generate(ids[:, :2], max_new_tokens=POSITIONS - 2, do_sample=False, eos_token_id=None)
    expected = {"ids": ids[0].tolist(), "logits": model(ids).logits[0].tolist(), "greedy": greedy[0, 2:].tolist()}
    (FOLDER / f"{name}.json").write_text(json.dumps(expected) + "\n")
