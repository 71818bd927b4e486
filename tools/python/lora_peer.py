"""The PEFT side of `pnpm bench lora`: an adapter on every matrix of the layers, with SDPA and fused AdamW.

Takes a JSON spec as its argument: the model's `folder`, `rank`, `alpha`, a file of `samples`, `batchSize`, `seqLength`,
`threads`, `precision` and `compiled`. In bf16 the frozen weights are stored so, and the adapter's products are autocast.
For each number on standard input it runs that many steps and prints a JSON line.
"""

import itertools
import json
import resource
import sys
import time

import numpy as np
import peft
import torch
import torch.nn.functional as F
import transformers

spec = json.loads(sys.argv[1])
DTYPE = {"fp32": torch.float32, "bf16": torch.bfloat16}[spec["precision"]]
torch.set_num_threads(spec["threads"])
torch.set_flush_denormal(True)
transformers.logging.disable_progress_bar()

base = transformers.AutoModelForCausalLM.from_pretrained(spec["folder"], dtype=DTYPE, attn_implementation="sdpa")
config = peft.LoraConfig(r=spec["rank"], lora_alpha=spec["alpha"], target_modules="all-linear")
# Evaluation mode only turns off dropout, which is off on the other side too.
model = peft.get_peft_model(base, config).eval()
parameters = [p for p in model.parameters() if p.requires_grad]
optimizer = torch.optim.AdamW(parameters, lr=1e-6, betas=(0.9, 0.95), weight_decay=0, fused=True)
samples = torch.from_numpy(np.fromfile(spec["samples"], np.int32)).long()
batches = itertools.cycle(samples.view(-1, spec["batchSize"], spec["seqLength"] + 1))


def loss_of(inputs, targets):
    return F.cross_entropy(model(input_ids=inputs, use_cache=False).logits.flatten(0, 1), targets.flatten())


# The layers share one compiled graph. A graph of the whole model takes as many times longer to compile.
for module in base.modules() if spec["compiled"] else []:
    if isinstance(module, transformers.GradientCheckpointingLayer):
        module.compile()


def timed_step(tokens):
    inputs, targets = tokens[:, :-1].contiguous(), tokens[:, 1:].contiguous()
    start = time.perf_counter()
    with torch.autocast("cpu", dtype=torch.bfloat16, enabled=DTYPE == torch.bfloat16):
        loss = loss_of(inputs, targets)
    loss.backward()
    torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
    optimizer.step()
    optimizer.zero_grad(set_to_none=True)
    return time.perf_counter() - start, loss.item()


for line in sys.stdin:
    seconds, losses = zip(*(timed_step(next(batches)) for _ in range(int(line))))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    turn = {"seconds": seconds, "loss": losses[-1], "peakMemoryBytes": peak, "parameters": sum(p.numel() for p in parameters)}
    print(json.dumps({**turn, "detail": f"PyTorch {torch.__version__}, PEFT {peft.__version__}"}), flush=True)
