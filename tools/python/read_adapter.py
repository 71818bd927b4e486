"""read_adapter.py ADAPTER OUT IDS: loads an adapter and the base that it names with PEFT, and writes its logits as raw fp32."""

import json
import sys
import warnings

import torch
from peft import AutoPeftModelForCausalLM

adapter, out, ids = sys.argv[1:]
# PEFT only warns of a tensor or a field that it has no place for.
warnings.filterwarnings("error", message=".*(missing adapter keys|[Uu]nexpected keyword).*")
model = AutoPeftModelForCausalLM.from_pretrained(adapter, dtype=torch.float32).eval()
with torch.no_grad():
    model(input_ids=torch.tensor([json.loads(ids)])).logits.numpy().tofile(out)
