"""Prints what transformers and TensorBoard make of a run folder, for the JSON list of texts on standard input."""

import json
import sys
from pathlib import Path

import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from transformers import AutoModelForCausalLM, AutoTokenizer

run = Path(sys.argv[1])
tokenizer = AutoTokenizer.from_pretrained(run / "model")
model, problems = AutoModelForCausalLM.from_pretrained(run / "model", output_loading_info=True)
assert not any(problems.values()), problems
ids = [tokenizer(text).input_ids for text in json.load(sys.stdin)]
with torch.no_grad():
    logits = [model(torch.tensor([tokens])).logits.flatten().tolist() for tokens in ids]

events = EventAccumulator(str(run / "tensorboard")).Reload()
scalars = {tag: [event.value for event in events.Scalars(tag)] for tag in events.Tags()["scalars"]}
print(json.dumps({"ids": ids, "logits": logits, "scalars": scalars}))
