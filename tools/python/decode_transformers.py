"""transformers in `pnpm bench decode`, as a peer, the tokenizer and the judge of the others' answers.

The arguments are the model's folder and the thread count.
"""

import functools
import sys

import torch
import transformers
from decode_protocol import serve

folder, threads = sys.argv[1], int(sys.argv[2])
torch.set_num_threads(threads)
torch.set_flush_denormal(True)
transformers.utils.logging.disable_progress_bar()


@functools.cache
def load_model(dtype):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=getattr(torch, dtype), use_safetensors=True)


def start_sequence(settings):
    model = load_model(settings["dtype"])
    cache = transformers.DynamicCache(config=model.config)
    return lambda ids: model(torch.tensor([ids]), cache=cache, logits_to_keep=1).logits[0, -1]


def encode(text):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    return {"ids": tokenizer.encode(text, add_special_tokens=False, verbose=False)}


def near_top(ids, margin):
    logits = start_sequence({"dtype": "float32"})(ids)
    return {"tokens": torch.nonzero(logits >= logits.max() - margin).flatten().tolist()}


with torch.inference_mode():
    device = f"transformers {transformers.__version__}, PyTorch {torch.__version__}"
    serve(device, start_sequence, encode=encode, nearTop=near_top)
