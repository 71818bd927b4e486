"""The PyTorch side of `pnpm bench learn`: train_peer.py's model and step, on Offramp's batches and schedule.

The spec adds `seed`, `steps`, the files `samples` and `validation`, and `validationBytes`. For each number on standard
input it trains that many steps, validates and prints a JSON line. Compiling is not counted.
"""

import json
import math
import sys

import numpy as np
import torch
import torch.nn.functional as F
from train_peer import LENGTH, SETTINGS, autocast, forward, model, optimizers, spec, timed_step

assert SETTINGS["schedule"] == "cosine", "Only the cosine schedule is written here."
BATCH = spec["batchSize"]
samples, validation = (torch.from_numpy(np.fromfile(spec[key], np.int32)).long() for key in ("samples", "validation"))
samples = samples.view(spec["steps"], 1, BATCH, LENGTH + 1)


def learning_rate(step):
    warmup, floor = SETTINGS["warmupSteps"], SETTINGS["finalLrRatio"]
    if step <= warmup:
        return SETTINGS["lr"] * step / warmup
    remaining = (1 + math.cos(math.pi * (step - warmup) / (spec["steps"] - warmup))) / 2
    return SETTINGS["lr"] * (floor + (1 - floor) * remaining)


@torch.no_grad()
def bits_per_byte():
    """Every token but the first is scored once. The last window is padded with targets that count for nothing."""
    padding = (0, -(len(validation) - 1) % LENGTH)
    inputs = F.pad(validation[:-1], padding).view(-1, LENGTH)
    targets = F.pad(validation[1:], padding, value=-100).view(-1, LENGTH)
    total = 0
    for some, wanted in zip(inputs.split(BATCH), targets.split(BATCH)):
        with autocast():
            total += F.cross_entropy(model.logits(some).flatten(0, 1), wanted.flatten(), reduction="sum").item()
    return total / math.log(2) / spec["validationBytes"]


with autocast():
    loss = forward(samples[0, 0, :, :-1].contiguous(), samples[0, 0, :, 1:].contiguous())
loss.backward()
model.zero_grad(set_to_none=True)

step, seconds = 0, 0
for line in sys.stdin:
    for _ in range(int(line)):
        step += 1
        for group in (group for optimizer in optimizers for group in optimizer.param_groups):
            group["lr"] = learning_rate(step)
        seconds += timed_step(samples[step - 1])
    print(json.dumps({"step": step, "seconds": seconds, "bitsPerByte": bits_per_byte()}), flush=True)
