"""Prints what transformers makes of a model folder in fp32, for the JSON list of texts on standard input.

The logits of text N go to N.f32 in the folder that the second argument names, and those worked out in fp64 to
N.exact.f32, unless the fourth argument is fp32.
"""

import json
import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

folder, out, steps = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
# AutoTokenizer rebuilds some tokenizers from their class's defaults, and this one follows tokenizer.json.
tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
exact = None if sys.argv[4:] == ["fp32"] else AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float64)
readings = []
for index, text in enumerate(json.load(sys.stdin)):
    ids = tokenizer(text).input_ids
    tokens = torch.tensor([ids])
    with torch.no_grad():
        model(tokens).logits.numpy().tofile(out / f"{index}.f32")
        if exact is not None:
            exact(tokens).logits.float().numpy().tofile(out / f"{index}.exact.f32")
        written = model.generate(tokens, attention_mask=torch.ones_like(tokens), do_sample=False, max_new_tokens=steps)
    reply = tokenizer.decode(written[0, len(ids) :], skip_special_tokens=True, clean_up_tokenization_spaces=False)
    messages = [{"role": "user", "content": text}]
    chat = tokenizer.chat_template and tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, return_dict=False
    )
    readings.append({"ids": ids, "reply": reply, "chatIds": chat})
print(json.dumps(readings))
