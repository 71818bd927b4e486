"""What sentence-transformers and transformers compute in fp32.

Standard input is a JSON list of {"model", "inputs", "embeds"}, and the output has a list of vectors for each: embeddings, or
else a classifier's logits. An input is a text, or for a classifier a pair.
"""

import json
import sys

import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForSequenceClassification, AutoTokenizer


@torch.no_grad()
def read(model, inputs, embeds):
    if embeds:
        return SentenceTransformer(model, device="cpu", model_kwargs={"dtype": torch.float32}).encode(inputs, batch_size=8).tolist()
    tokenizer = AutoTokenizer.from_pretrained(model)
    classifier = AutoModelForSequenceClassification.from_pretrained(model, dtype=torch.float32).eval()
    encoded = [tokenizer(*([one] if isinstance(one, str) else one), truncation=True, return_tensors="pt") for one in inputs]
    return [classifier(**one).logits[0].tolist() for one in encoded]


json.dump([read(**job) for job in json.load(sys.stdin)], sys.stdout)
