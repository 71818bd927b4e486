"""The PyTorch side of `pnpm bench train`, `tune` and `parallel`: the same model and step as Offramp's, written for speed.

Takes a JSON spec as its argument: `model`, `batchSize`, `seqLength`, `threads`, `precision`, `compiled`, and either
`exits` and `lossWeights`, to pretrain, or `tunedExit`, the layer of one exit on a frozen backbone. It may add a `device`,
Offramp's settings of the `optimizer`,
the `microBatches` in a step, and `peakSide`, the side of a square product to time after each turn. With `ranks` it
starts more processes, which share each batch through DDP. For each number on standard input it runs that many steps and
prints a JSON line.
"""

import contextlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from unittest import mock

import torch
import torch.nn.functional as F
from torch import nn

spec = json.loads(sys.argv[1])
shape = spec["model"]
HIDDEN, HEADS, FFN, LLAMA = shape["hidden"], shape["heads"], shape["ffn"], shape["arch"] == "llama"
HEAD_SIZE, KV_HEADS, LENGTH = HIDDEN // HEADS, shape.get("kvHeads", HEADS), spec["seqLength"]
DEVICE, MICRO_BATCHES = spec.get("device", "cpu"), spec.get("microBatches", 1)
DTYPE = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}[spec["precision"]]
synchronize = torch.get_device_module(DEVICE).synchronize
torch.set_num_threads(spec["threads"])
torch.set_flush_denormal(True)
SETTINGS = {"kind": "adamw", "lr": 1e-4, "weightDecay": 0.1, "clipNorm": 1.0, "beta1": 0.9, "beta2": 0.95, "momentum": 0.95}
SETTINGS |= spec.get("optimizer", {})
torch.manual_seed(spec.get("seed", 0) + spec.get("rank", 0))
RANK, RANKS = spec.get("rank", 0), spec.get("ranks", 1)


def make_norm():
    return nn.RMSNorm(HIDDEN, eps=1e-5) if LLAMA else nn.LayerNorm(HIDDEN)


def rotate(x, cos, sin):
    first, second = x.chunk(2, dim=-1)
    cos, sin = cos.to(x.dtype), sin.to(x.dtype)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = make_norm()
        self.widths = [HIDDEN, KV_HEADS * HEAD_SIZE, KV_HEADS * HEAD_SIZE]
        self.qkv = nn.Linear(HIDDEN, sum(self.widths), bias=not LLAMA)
        self.output = nn.Linear(HIDDEN, HIDDEN, bias=not LLAMA)
        angles = torch.outer(torch.arange(LENGTH), 10000.0 ** -(torch.arange(0, HEAD_SIZE, 2) / HEAD_SIZE))
        self.cos, self.sin = angles.cos(), angles.sin()

    def forward(self, x):
        parts = self.qkv(self.norm(x)).split(self.widths, dim=-1)
        q, k, v = (part.unflatten(-1, (-1, HEAD_SIZE)).transpose(1, 2) for part in parts)
        if LLAMA:
            q, k = rotate(q, self.cos, self.sin), rotate(k, self.cos, self.sin)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=KV_HEADS < HEADS)
        return x + self.output(mixed.transpose(1, 2).flatten(2))


class Mlp(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = make_norm()
        self.up = nn.Linear(HIDDEN, 2 * FFN if LLAMA else FFN, bias=not LLAMA)
        self.down = nn.Linear(FFN, HIDDEN, bias=not LLAMA)

    def forward(self, x):
        up = self.up(self.norm(x))
        if not LLAMA:
            return x + self.down(F.gelu(up, approximate="tanh"))
        gate, up = up.chunk(2, dim=-1)
        return x + self.down(F.silu(gate) * up)


class Embedding(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(shape["vocabSize"], HIDDEN)
        self.positions = None if LLAMA else nn.Embedding(shape["maxPositions"], HIDDEN)

    def forward(self, inputs):
        return self.tokens(inputs) if LLAMA else self.tokens(inputs) + self.positions.weight[:LENGTH]


def make_layers(count):
    return [nn.Sequential(Attention(), Mlp()) for _ in range(count)]


def loss_of(logits, targets):
    return F.cross_entropy(logits.flatten(0, 1), targets.flatten())


class Pretraining(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = Embedding()
        self.layers = nn.ModuleList(make_layers(shape["layers"]))
        self.loss_weights = {**dict(zip(spec["exits"], spec["lossWeights"])), shape["layers"]: 1.0}
        self.head_norms = nn.ModuleDict({str(layer): make_norm() for layer in self.loss_weights})
        tied = self.embedding.tokens.weight
        self.output = tied if shape["tiedEmbeddings"] else nn.Parameter(torch.empty_like(tied))

    def forward(self, inputs, targets):
        x = self.embedding(inputs)
        loss = 0
        for layer, block in enumerate(self.layers, start=1):
            x = block(x)
            if layer in self.loss_weights:
                logits = F.linear(self.head_norms[str(layer)](x), self.output)
                loss = loss + self.loss_weights[layer] * loss_of(logits, targets)
        return loss

    def logits(self, inputs):
        x = self.embedding(inputs)
        for block in self.layers:
            x = block(x)
        return F.linear(self.head_norms[str(shape["layers"])](x), self.output)


class Tuning(nn.Module):
    """Only the layers below the exit exist. Its MLP stands in for its layer's, behind that layer's frozen norm."""

    def __init__(self):
        super().__init__()
        self.backbone = nn.Sequential(Embedding(), *make_layers(spec["tunedExit"] - 1), Attention())
        self.backbone.requires_grad_(False).to(DTYPE)
        self.head = nn.Sequential(Mlp(), make_norm(), nn.Linear(HIDDEN, shape["vocabSize"], bias=False))
        self.head[0].norm.requires_grad_(False)

    def forward(self, inputs, targets):
        with torch.no_grad():
            x = self.backbone(inputs).float()
        return loss_of(self.head(x), targets)


def product_flops(side):
    """The rate of a large product of normal numbers. A data sheet's peak is higher, since these draw more power."""
    left, right = torch.randn(2, side, side, dtype=DTYPE, device=DEVICE)

    def timed(count):
        synchronize()
        start = time.perf_counter()
        for _ in range(count):
            F.linear(left, right)
        synchronize()
        return (time.perf_counter() - start) / count

    timed(1)
    return 2 * side**3 / timed(10)


def peak_memory():
    if DEVICE == "cuda":
        return torch.cuda.max_memory_allocated()
    if DEVICE == "mps":
        # MPS keeps no peak, but its allocator holds on to what it has had.
        return torch.mps.driver_allocated_memory()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


with torch.device(DEVICE):
    model = Tuning() if "tunedExit" in spec else Pretraining()
for name, parameter in model.named_parameters():
    if parameter.dim() == 2:
        adds_to_residual = name.endswith((".output.weight", ".down.weight"))
        nn.init.normal_(parameter, std=0.02 / (2 * shape["layers"]) ** 0.5 if adds_to_residual else 0.02)
parameters = [p for p in model.parameters() if p.requires_grad]
# Muon takes the layers' matrices. It works on views of a fused one, so that each part is orthogonalised alone.
row_blocks = {}
for module in model.modules() if SETTINGS["kind"] == "muon" else []:
    if isinstance(module, Attention):
        row_blocks |= {module.qkv.weight: module.widths, module.output.weight: HIDDEN}
    elif isinstance(module, Mlp):
        row_blocks |= {module.up.weight: FFN, module.down.weight: HIDDEN}
views = {matrix: matrix.data.split(rows) for matrix, rows in row_blocks.items()}
groups = [
    {"params": [p for p in parameters if p.dim() == 2 and p not in views], "weight_decay": SETTINGS["weightDecay"]},
    {"params": [p for p in parameters if p.dim() == 1], "weight_decay": 0.0},
]
optimizer = torch.optim.AdamW(groups, lr=SETTINGS["lr"], betas=(SETTINGS["beta1"], SETTINGS["beta2"]), fused=True)
optimizers = [optimizer]
if views:
    muon = torch.optim.Muon(
        [view for parts in views.values() for view in parts],
        lr=SETTINGS["lr"],
        weight_decay=SETTINGS["weightDecay"],
        momentum=SETTINGS["momentum"],
        adjust_lr_fn="match_rms_adamw",
    )
    optimizers.append(muon)
scaler = torch.amp.GradScaler(DEVICE, enabled=DTYPE == torch.float16)
assert not (views and scaler.is_enabled()), "Muon is not written here for fp16."
followers = []
if RANKS > 1:
    store = spec.get("store") or os.path.join(tempfile.mkdtemp(), "store")
    for rank in range(1, RANKS if RANK == 0 else 1):
        command = [sys.executable, __file__, json.dumps({**spec, "rank": rank, "store": store})]
        followers.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0))
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    torch.distributed.init_process_group("gloo", f"file://{store}", rank=RANK, world_size=RANKS)
    model = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
forward = torch.compile(model) if spec["compiled"] else model


def autocast():
    return torch.autocast(DEVICE, dtype=DTYPE) if DTYPE != torch.float32 else contextlib.nullcontext()


def step_muon():
    for matrix, parts in views.items():
        for view, gradient in zip(parts, matrix.grad.split(row_blocks[matrix])):
            view.grad = gradient
    # Muon orthogonalises in bf16, which is many times slower on a CPU that has no such products.
    with mock.patch.object(torch, "bfloat16", torch.float32) if DTYPE == torch.float32 else contextlib.nullcontext():
        muon.step()
    muon.zero_grad(set_to_none=True)


def random_tokens():
    return torch.randint(shape["vocabSize"], (MICRO_BATCHES, spec["batchSize"] // RANKS // MICRO_BATCHES, LENGTH + 1))


def timed_step(tokens):
    # As a loader's workers would leave it. A copy from pinned memory does not make the host wait.
    batch = torch.stack([tokens[..., :-1], tokens[..., 1:]], dim=1)
    batch = batch.pin_memory() if DEVICE == "cuda" else batch
    start = time.perf_counter()
    total = 0
    for inputs, targets in batch.to(DEVICE, non_blocking=DEVICE == "cuda"):
        with autocast():
            loss = forward(inputs, targets) / MICRO_BATCHES
        scaler.scale(loss).backward()
        total += loss.detach()
    scaler.unscale_(optimizer)
    # PyTorch has no foreach kernels for MPS.
    nn.utils.clip_grad_norm_(parameters, SETTINGS["clipNorm"], foreach=DEVICE != "mps")
    scaler.step(optimizer)
    scaler.update()
    if views:
        step_muon()
    model.zero_grad(set_to_none=True)
    total.item()
    synchronize()
    return time.perf_counter() - start


for line in sys.stdin if __name__ == "__main__" else []:
    for follower in followers:
        follower.stdin.write(line.encode())
    seconds = [timed_step(random_tokens()) for _ in range(int(line))]
    count = sum(p.numel() for p in parameters)
    measured = {"peakFlops": product_flops(spec["peakSide"])} if "peakSide" in spec else {}
    turn = {"seconds": seconds, "peakMemoryBytes": peak_memory(), "parameters": count, **measured}
    print(json.dumps({**turn, "detail": f"PyTorch {torch.__version__}"}), flush=True)
