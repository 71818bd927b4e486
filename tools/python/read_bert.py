"""Prints the ids and segments that transformers gives the JSON list of texts or pairs on standard input.

The masked-LM logits of text N go to N.f32 in the folder that the second argument names.
"""

import json
import sys
from pathlib import Path

import torch
from transformers import AutoModelForMaskedLM, AutoTokenizer

folder, out = sys.argv[1], Path(sys.argv[2])
tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForMaskedLM.from_pretrained(folder)
readings = []
for index, parts in enumerate(json.load(sys.stdin)):
    inputs = tokenizer(*parts, return_tensors="pt", return_token_type_ids=True)
    with torch.no_grad():
        model(**inputs).logits.numpy().tofile(out / f"{index}.f32")
    readings.append({"ids": inputs.input_ids[0].tolist(), "segments": inputs.token_type_ids[0].tolist()})
print(json.dumps(readings))
