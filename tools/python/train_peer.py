"""The PyTorch side of `pnpm bench train`: the same model and step as Offramp's, written for speed.

Takes a JSON spec as its argument. For each number on standard input it runs that many steps and prints a JSON line.
"""

import json
import resource
import sys
import time

import torch
import torch.nn.functional as F
from torch import nn

spec = json.loads(sys.argv[1])
shape = spec["model"]
HIDDEN, HEADS, FFN, LLAMA = shape["hidden"], shape["heads"], shape["ffn"], shape["arch"] == "llama"
HEAD_SIZE, LENGTH = HIDDEN // HEADS, spec["seqLength"]
torch.set_num_threads(spec["threads"])
torch.set_flush_denormal(True)


def make_norm():
    return nn.RMSNorm(HIDDEN, eps=1e-5) if LLAMA else nn.LayerNorm(HIDDEN)


def rotate(x, cos, sin):
    first, second = x.chunk(2, dim=-1)
    cos, sin = cos.to(x.dtype), sin.to(x.dtype)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention_norm, self.mlp_norm = make_norm(), make_norm()
        self.qkv = nn.Linear(HIDDEN, 3 * HIDDEN, bias=not LLAMA)
        self.output = nn.Linear(HIDDEN, HIDDEN, bias=not LLAMA)
        self.up = nn.Linear(HIDDEN, 2 * FFN if LLAMA else FFN, bias=not LLAMA)
        self.down = nn.Linear(FFN, HIDDEN, bias=not LLAMA)

    def forward(self, x, cos, sin):
        parts = self.qkv(self.attention_norm(x)).split(HIDDEN, dim=-1)
        q, k, v = (part.unflatten(-1, (HEADS, HEAD_SIZE)).transpose(1, 2) for part in parts)
        if LLAMA:
            q, k = rotate(q, cos, sin), rotate(k, cos, sin)
        x = x + self.output(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        up = self.up(self.mlp_norm(x))
        if not LLAMA:
            return x + self.down(F.gelu(up, approximate="tanh"))
        gate, up = up.chunk(2, dim=-1)
        return x + self.down(F.silu(gate) * up)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(shape["vocabSize"], HIDDEN)
        self.positions = None if LLAMA else nn.Embedding(shape["maxPositions"], HIDDEN)
        self.blocks = nn.ModuleList(Block() for _ in range(shape["layers"]))
        self.loss_weights = {**dict(zip(spec["exits"], spec["lossWeights"])), shape["layers"]: 1.0}
        self.head_norms = nn.ModuleDict({str(layer): make_norm() for layer in self.loss_weights})
        angles = torch.outer(torch.arange(LENGTH), 10000.0 ** -(torch.arange(0, HEAD_SIZE, 2) / HEAD_SIZE))
        self.cos, self.sin = angles.cos(), angles.sin()
        for parameter in self.parameters():
            if parameter.dim() == 2:
                nn.init.normal_(parameter, std=0.02)

    def forward(self, inputs, targets):
        x = self.embedding(inputs)
        if self.positions is not None:
            x = x + self.positions.weight[:LENGTH]
        loss = 0
        for layer, block in enumerate(self.blocks, start=1):
            x = block(x, self.cos, self.sin)
            if layer in self.loss_weights:
                logits = F.linear(self.head_norms[str(layer)](x), self.embedding.weight)
                loss = loss + self.loss_weights[layer] * F.cross_entropy(logits.flatten(0, 1), targets.flatten())
        return loss


model = Model()
parameters = list(model.parameters())
groups = [
    {"params": [p for p in parameters if p.dim() == 2], "weight_decay": 0.1},
    {"params": [p for p in parameters if p.dim() == 1], "weight_decay": 0.0},
]
optimizer = torch.optim.AdamW(groups, lr=1e-4, betas=(0.9, 0.95), fused=True)
forward = torch.compile(model) if spec["compiled"] else model


def timed_step():
    tokens = torch.randint(shape["vocabSize"], (spec["batchSize"], LENGTH + 1))
    inputs, targets = tokens[:, :-1].contiguous(), tokens[:, 1:].contiguous()
    start = time.perf_counter()
    with torch.autocast("cpu", dtype=torch.bfloat16, enabled=spec["bf16"]):
        loss = forward(inputs, targets)
    loss.backward()
    nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
    optimizer.step()
    optimizer.zero_grad(set_to_none=True)
    loss.item()
    return time.perf_counter() - start


for line in sys.stdin:
    seconds = [timed_step() for _ in range(int(line))]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    count = sum(p.numel() for p in parameters)
    detail = f"PyTorch {torch.__version__}"
    print(json.dumps({"seconds": seconds, "peakMemoryBytes": peak, "parameters": count, "detail": detail}), flush=True)
