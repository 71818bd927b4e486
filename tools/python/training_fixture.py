"""Writes packages/trainer/test/fixtures/pytorch/: what PyTorch computes for small early-exit models, in fp32.

Each case is one safetensors file. Under Offramp's name for a parameter it stacks the initial value, the first step's
gradient, and the value after three steps of AdamW and of Muon. The metadata holds the settings, batches and losses.
"""

import copy
import json
import math
from pathlib import Path
from unittest import mock

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from tiny_models import FFN, HEADS, HIDDEN, LAYERS, POSITIONS, VOCABULARY, make_model, randomise
from torch import nn

FOLDER = Path(__file__).parents[2] / "packages/trainer/test/fixtures/pytorch"
STEPS, SEQUENCES, LENGTH = 3, 3, 7
OPTIMIZER = {"lr": 0.01, "schedule": "cosine", "warmupSteps": 1, "finalLrRatio": 0.1, "epsilon": 1e-5, "clipNorm": 0.5}
RATES = [0.01, 0.0055, 0.001]

WARM_UP = {"lossWeights": [0.3, 0.6], "initialLossWeights": [0.1, 0.0], "weightSteps": 3, "weightSchedule": "cosine"}
COOL_DOWN = {"lossWeights": [0.2, 0.1], "initialLossWeights": [1.0, 0.7], "weightSteps": 2}
PLAIN = {"lossWeights": [0.25, 0.5]}
CASES = {  # arch, activation, tied embeddings, exits
    "gpt2-embedding": ("gpt2", "gelu-tanh", True, {"head": "embedding", "tied": False, **PLAIN}),
    "gpt2-norm": ("gpt2", "gelu", True, {"head": "norm", "temperatures": [2.0, 0.7], **WARM_UP}),
    "gpt2-mlp": ("gpt2", "relu", False, {"head": "mlp", "weightByConfidence": True, **PLAIN}),
    "gpt2-block": ("gpt2", "gelu-tanh", True, {"head": "block", "norm": False, **COOL_DOWN}),
    "gpt2-shared": ("gpt2", "silu", True, {"head": "shared", "layerSkip": {"curriculum": "gradual", "dropRate": 0}}),
    "llama-embedding": ("llama", "silu", True, {"head": "embedding", **COOL_DOWN}),
    "llama-norm": ("llama", "silu", True, {"head": "norm", **PLAIN}),
    "llama-mlp": ("llama", "gelu", True, {"head": "mlp", "norm": False, "tied": False, **WARM_UP}),
    "llama-block": (
        "llama", "gelu-tanh", False,
        {"head": "block", "tied": False, "temperatures": [1.5, 1.0], "weightByConfidence": True, **PLAIN},
    ),
    "llama-shared": ("llama", "relu", False, {"head": "shared", "layerSkip": {"stride": 2, "dropRate": 0}}),
}  # fmt: skip
EXITS = [1, 2]


class EarlyExit(nn.Module):
    """A transformers model, with heads made of copies of its own modules."""

    def __init__(self, arch, activation, tied, exits):
        super().__init__()
        self.llama, self.exits = arch == "llama", exits
        self.lm = make_model(arch, activation, tied, kv_heads=1)
        self.heads = nn.ModuleDict({str(layer): nn.ModuleDict(self.head_modules(layer)) for layer in EXITS})
        randomise(self)

    def layer(self, number):
        return (self.lm.model.layers if self.llama else self.lm.transformer.h)[number - 1]

    def final_norm(self):
        return self.lm.model.norm if self.llama else self.lm.transformer.ln_f

    def mlp_norm(self, block):
        return block.post_attention_layernorm if self.llama else block.ln_2

    def head_modules(self, layer):
        kind, modules = self.exits["head"], {}
        if kind == "mlp":
            modules["mlp"] = self.layer(layer).mlp
        if kind == "block":
            modules["block"] = self.layer(layer)
        if kind in ("norm", "mlp", "block") and self.exits.get("norm", True):
            modules["norm"] = self.final_norm()
        if not self.exits.get("tied", True):
            modules["output"] = self.lm.lm_head
        return {name: copy.deepcopy(module) for name, module in modules.items()}

    def forward(self, inputs):
        """Logits by layer."""
        outputs, middles, hooks = {}, {}, []
        for n in EXITS:
            hooks.append(self.layer(n).register_forward_hook(lambda _, __, out, n=n: outputs.update({n: out})))
            before_mlp = self.mlp_norm(self.layer(n))
            hooks.append(before_mlp.register_forward_pre_hook(lambda _, args, n=n: middles.update({n: args[0]})))
        logits = {LAYERS: self.lm(inputs, use_cache=False).logits}
        for hook in hooks:
            hook.remove()
        for n in EXITS:
            head, x = self.heads[str(n)], outputs[n]
            if "mlp" in head:
                x = middles[n] + head["mlp"](self.mlp_norm(self.layer(n))(middles[n]))
            if "block" in head and self.llama:
                x = head["block"](x, position_embeddings=self.lm.model.rotary_emb(x, torch.arange(LENGTH)[None]))
            elif "block" in head:
                x = head["block"](x)
            if self.exits["head"] == "shared":
                x = self.final_norm()(x)
            if "norm" in head:
                x = head["norm"](x)
            logits[n] = (head["output"] if "output" in head else self.lm.lm_head)(x)
        return logits

    def named_parts(self, pick):
        """{Offramp's name: the [outputs, inputs] matrices stacked in it}, as views of pick(parameter)."""
        parts = {}

        def add(name, *modules, split=1):
            for kind in ("weight", "bias"):
                if getattr(modules[0], kind, None) is None:
                    continue
                tensors = [pick(getattr(module, kind)) for module in modules]
                if kind == "weight" and type(modules[0]).__name__ == "Conv1D":
                    tensors = list(tensors[0].T.chunk(split))
                parts[f"{name}.{kind}"] = tensors

        def add_mlp(name, mlp):
            add(f"{name}.mlp.up", *([mlp.gate_proj, mlp.up_proj] if self.llama else [mlp.c_fc]))
            add(f"{name}.mlp.down", mlp.down_proj if self.llama else mlp.c_proj)

        def add_block(name, block):
            if self.llama:
                attention = block.self_attn
                add(f"{name}.attention.qkv", attention.q_proj, attention.k_proj, attention.v_proj)
            else:
                add(f"{name}.attention.qkv", block.attn.c_attn, split=3)
            add(f"{name}.attention.norm", block.input_layernorm if self.llama else block.ln_1)
            add(f"{name}.attention.output", block.self_attn.o_proj if self.llama else block.attn.c_proj)
            add(f"{name}.mlp.norm", self.mlp_norm(block))
            add_mlp(name, block.mlp)

        add("embedding", self.lm.get_input_embeddings())
        if not self.llama:
            add("positions", self.lm.transformer.wpe)
        for number in range(1, LAYERS + 1):
            add_block(f"layers.{number}", self.layer(number))
        add("norm", self.final_norm())
        if not self.lm.config.tie_word_embeddings:
            add("output", self.lm.lm_head)
        for layer, head in self.heads.items():
            for kind, module in head.items():
                if kind in ("block", "mlp"):
                    (add_block if kind == "block" else add_mlp)(f"exits.{layer}", module)
                else:
                    add(f"exits.{layer}.{kind}", module)
        return parts

    def snapshot(self, pick):
        return {name: torch.cat(tensors) for name, tensors in self.named_parts(pick).items()}


def loss_weights(exits, updates):
    if "layerSkip" not in exits:
        elapsed = min(1, updates / exits["weightSteps"]) if "weightSteps" in exits else 1
        share = (1 - math.cos(math.pi * elapsed)) / 2 if exits.get("weightSchedule") == "cosine" else elapsed
        starts = exits.get("initialLossWeights", [0, 0])
        return {LAYERS: 1, **{n: w0 + (w - w0) * share for n, w0, w in zip(EXITS, starts, exits["lossWeights"])}}
    index = torch.arange(LAYERS)
    if exits["layerSkip"].get("curriculum") == "gradual":
        enabled = updates / STEPS >= (LAYERS - index.double()) / (2 * LAYERS)
    else:
        enabled = (index % exits["layerSkip"]["stride"] == 0).roll(updates)
    enabled[-1] = True
    layers = index[enabled] + 1
    scales = layers.cumsum(0) * torch.where(layers == LAYERS, 1.0, 0.2)
    return dict(zip(layers.tolist(), (scales / scales.sum()).tolist()))


def objective(model, inputs, targets, updates):
    """The weighted loss, and each head's own."""
    total, losses, logits, scored = 0, {}, model(inputs), targets >= 0
    for layer, weight in loss_weights(model.exits, updates).items():
        is_exit = layer < LAYERS
        z = logits[layer][scored] / (model.exits.get("temperatures", [1, 1])[layer - 1] if is_exit else 1)
        each = F.cross_entropy(z, targets[scored], reduction="none")
        losses[layer] = each.mean().item()
        if is_exit and model.exits.get("weightByConfidence"):
            each = each * z.softmax(-1).max(-1).values.detach()
        total = total + weight * each.mean()
    return total, losses


def train(model, kind, batches):
    """Returns the first step's gradients and a record of each step."""
    for parameter in model.parameters():
        parameter.grad = torch.zeros_like(parameter)
    # The optimizers work on views, so that Muon sees GPT-2's queries, keys and values as three matrices.
    groups = {"matrix": [], "table": [], "vector": []}
    gradients = model.named_parts(lambda p: p.grad)
    for name, tensors in model.named_parts(lambda p: p.data).items():
        for tensor, gradient in zip(tensors, gradients[name]):
            tensor.grad = gradient
            in_layer = ".attention." in name or ".mlp." in name
            groups["vector" if tensor.dim() == 1 else "matrix" if in_layer else "table"].append(tensor)
    decayed = groups["table"] + (groups["matrix"] if kind == "adamw" else [])
    adamw_groups = [{"params": decayed, "weight_decay": 0.1}, {"params": groups["vector"], "weight_decay": 0}]
    optimizers = [torch.optim.AdamW(adamw_groups, betas=(0.9, 0.95), eps=OPTIMIZER["epsilon"])]
    if kind == "muon":
        optimizers.append(torch.optim.Muon(groups["matrix"], weight_decay=0.1, adjust_lr_fn="match_rms_adamw"))

    records, first_gradients = [], None
    for updates, (inputs, targets) in enumerate(batches):
        total, losses = objective(model, inputs, targets, updates)
        total.backward()
        first_gradients = first_gradients or model.snapshot(lambda p: p.grad)
        norm = nn.utils.clip_grad_norm_(model.parameters(), OPTIMIZER["clipNorm"])
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = RATES[updates]
            # PyTorch's Muon always orthogonalises in bf16, and this comparison is in fp32.
            with mock.patch.object(torch, "bfloat16", torch.float32):
                optimizer.step()
        model.zero_grad(set_to_none=False)
        records.append({"losses": losses, "gradNorm": norm.item()})
    return first_gradients, records


def write_case(name, arch, activation, tied, exits):
    torch.manual_seed(len(name))
    model = EarlyExit(arch, activation, tied, exits)
    batches = []
    for _ in range(STEPS):
        inputs, targets = torch.randint(VOCABULARY, (2, SEQUENCES, LENGTH))
        targets[0, 2:] = -1
        batches.append((inputs, targets))
    trained = {kind: copy.deepcopy(model) for kind in ("adamw", "muon")}
    runs = {kind: train(copied, kind, batches) for kind, copied in trained.items()}
    values = lambda one: one.snapshot(lambda p: p.data)  # noqa: E731
    stages = [values(model), runs["adamw"][0], values(trained["adamw"]), values(trained["muon"])]
    shape = {"layers": LAYERS, "hidden": HIDDEN, "heads": HEADS, "ffn": FFN, "vocabSize": VOCABULARY}
    llama = {"kvHeads": 1, "rotaryBase": 100} if arch == "llama" else {}
    case = {
        "model": {"arch": arch, "activation": activation, "tiedEmbeddings": tied, "maxPositions": POSITIONS, **shape, **llama},
        "exits": {"layers": EXITS, **exits},
        "optimizer": OPTIMIZER,
        "batches": [{"inputs": inputs.tolist(), "targets": targets.tolist()} for inputs, targets in batches],
        "steps": {kind: records for kind, (_, records) in runs.items()},
    }  # fmt: skip
    tensors = {key: torch.stack([stage[key] for stage in stages]) for key in stages[0]}
    save_file(tensors, FOLDER / f"{name}.safetensors", metadata={"case": json.dumps(case)})


FOLDER.mkdir(parents=True, exist_ok=True)
for case_name, settings in CASES.items():
    write_case(case_name, *settings)
