"""Prints each choice's probability by transformers, with a pass over the whole text for each.

    python read_choices.py FOLDER < cases.json    # [{"prompt": text or messages, "choices": [...]}]
"""

import json
import sys

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


def ids_of(tokenizer, prompt, choice):
    """A chat's choice is the whole turn, to its end token. After plain text it is the next word."""
    if isinstance(prompt, str):
        texts = [prompt.rstrip(" "), f"{prompt.rstrip(' ')} {choice}"]
    else:
        whole = tokenizer.apply_chat_template([*prompt, {"role": "assistant", "content": choice}], tokenize=False)
        texts = [tokenizer.apply_chat_template(prompt, add_generation_prompt=True, tokenize=False), whole.rstrip("\n")]
    asked, whole = (tokenizer(text, add_special_tokens=isinstance(prompt, str)).input_ids for text in texts)
    assert whole[: len(asked)] == asked
    return asked, whole[len(asked) :]


@torch.no_grad()
def probabilities(model, tokenizer, prompt, choices, layer=None):
    """With `layer`, by the model's own head there."""
    masses = {}
    for choice in choices:
        asked, reply = ids_of(tokenizer, prompt, choice)
        output = model(torch.tensor([asked + reply]), output_hidden_states=True)
        logits = output.logits if layer is None else model.lm_head(model.model.norm(output.hidden_states[layer]))
        logprobs = logits[0, len(asked) - 1 : -1].double().log_softmax(-1)
        masses[tuple(reply)] = logprobs[range(len(reply)), reply].sum().exp().item()
    own = {}
    for reply in sorted(masses, key=len, reverse=True):
        own[reply] = masses[reply] - sum(mass for longer, mass in own.items() if longer[: len(reply)] == reply)
    return {choice: own[reply] / sum(own.values()) for choice, reply in zip(choices, masses, strict=True)}


def load(folder):
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32), AutoTokenizer.from_pretrained(folder)


if __name__ == "__main__":
    loaded = load(sys.argv[1])
    print(json.dumps([probabilities(*loaded, case["prompt"], case["choices"]) for case in json.load(sys.stdin)]))
