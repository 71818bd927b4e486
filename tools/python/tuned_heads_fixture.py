"""Writes packages/trainer/test/fixtures/tuned-heads/: PyTorch's losses and gradients for the lens, the adapter and the
drafter, as docs/exits.md describes them, in fp32.

Each case is one safetensors file. Under Offramp's name for a parameter it stacks the value and the gradient, and
`losses.N` holds the scored tokens' losses at layer N. The metadata holds the settings and the batch.
"""

import copy
import json
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from tiny_models import FFN, HEADS, HIDDEN, LAYERS, POSITIONS, VOCABULARY, make_model, randomise
from torch import nn

FOLDER = Path(__file__).parents[2] / "packages/trainer/test/fixtures/tuned-heads"
SEQUENCES, LENGTH = 3, 7
DRAFTER_WEIGHT = 0.05

LENSES = {"head": "lens", "layers": [1, 2], "lossWeights": [0.25, 0.5]}
LAST_LENS = {"head": "lens", "layers": [2], "lossWeights": [0.4]}
ADAPTER = {"head": "adapter", "layers": [2], "lossWeights": [0.4]}
CASES = {  # arch, activation, tied embeddings, exits, drafter
    "gpt2-lenses": ("gpt2", "gelu-tanh", True, LENSES, {"layer": 0, "attention": False, "ffn": 4}),
    "gpt2-lens": ("gpt2", "gelu", False, LAST_LENS, {"layer": 1, "attention": True, "ffn": 6}),
    "llama-lenses": ("llama", "silu", True, LENSES, {"layer": 0, "attention": True, "ffn": 6}),
    "llama-adapter": ("llama", "silu", False, ADAPTER, {"layer": 1, "attention": False, "ffn": 0}),
}


class Model(nn.Module):
    """A transformers model, with heads made of transformers' own kinds of module."""

    def __init__(self, arch, activation, tied, exits, drafter):
        super().__init__()
        self.llama, self.exit_settings, self.drafter_settings = arch == "llama", exits, drafter
        self.lm = make_model(arch, activation, tied, kv_heads=1)
        self.exits = nn.ModuleDict({str(layer): self.new_exit(exits["head"]) for layer in exits["layers"]})
        self.drafter = self.new_drafter(drafter["attention"], drafter["ffn"])
        randomise(self)

    def layers(self):
        return self.lm.model.layers if self.llama else self.lm.transformer.h

    def final_norm(self):
        return self.lm.model.norm if self.llama else self.lm.transformer.ln_f

    def sublayers(self, block):
        """A block's two halves, each a norm and what follows it."""
        attention = (block.input_layernorm, block.self_attn) if self.llama else (block.ln_1, block.attn)
        mlp = (block.post_attention_layernorm if self.llama else block.ln_2, block.mlp)
        return {"attention": nn.ModuleList(attention), "mlp": nn.ModuleList(mlp)}

    def new_sublayers(self, ffn=FFN):
        config = copy.deepcopy(self.lm.config)
        setattr(config, "intermediate_size" if self.llama else "n_inner", ffn)
        return self.sublayers(type(self.layers()[0])(config, layer_idx=0))

    def new_exit(self, kind):
        norm = copy.deepcopy(self.final_norm())
        if kind == "lens":
            return nn.ModuleDict({"lens": nn.Linear(HIDDEN, HIDDEN), "norm": norm})
        return nn.ModuleDict({"attention": self.new_sublayers()["attention"], "norm": norm})

    def new_drafter(self, attention, ffn):
        head = nn.ModuleDict({"norm": copy.deepcopy(self.final_norm())})
        for name in ("state", "previous"):
            head[name] = nn.Sequential(copy.deepcopy(self.final_norm()), nn.Linear(HIDDEN, HIDDEN, bias=False))
        if attention:
            head["attention"] = self.new_sublayers()["attention"]
        if ffn:
            head["mlp"] = self.new_sublayers(ffn)["mlp"]
        return head

    def head_logits(self, head, x):
        if "lens" in head:
            x = x + head["lens"](x)
        if "attention" in head:
            norm, attention = head["attention"]
            positions = torch.arange(LENGTH)[None]
            rotary = {"position_embeddings": self.lm.model.rotary_emb(x, positions)} if self.llama else {}
            x = x + attention(norm(x), attention_mask=None, **rotary)[0]
        if "mlp" in head:
            norm, mlp = head["mlp"]
            x = x + mlp(norm(x))
        return self.lm.lm_head(head["norm"](x))

    def forward(self, inputs, detach_previous):
        """Logits by layer."""
        # What enters each layer, and the final norm: states[n] is layer n's output, and states[0] the embedding.
        states = []
        readers = [*self.layers(), self.final_norm()]
        hooks = [reader.register_forward_pre_hook(lambda _, args: states.append(args[0])) for reader in readers]
        logits = {LAYERS: self.lm(inputs, use_cache=False).logits}
        for hook in hooks:
            hook.remove()
        for layer, head in self.exits.items():
            logits[int(layer)] = self.head_logits(head, states[int(layer)])
        # A sequence's first position has none before it, and reads zeros.
        previous = F.pad(states[LAYERS][:, :-1], (0, 0, 1, 0))
        previous = previous.detach() if detach_previous else previous
        layer, head = self.drafter_settings["layer"], self.drafter
        logits[layer] = self.head_logits(head, head["state"](states[layer]) + head["previous"](previous))
        return logits

    def named_modules_of(self, name, parts):
        """{Offramp's name: the modules whose parameters are stacked under it}, for a layer or a head."""
        named = {}
        for kind, part in parts.items():
            if kind in ("lens", "norm"):
                named[kind] = [part]
                continue
            norm, inner = part
            named[f"{kind}.norm"] = [norm]
            if kind == "attention":
                named["attention.qkv"] = [inner.q_proj, inner.k_proj, inner.v_proj] if self.llama else [inner.c_attn]
                named["attention.output"] = [inner.o_proj if self.llama else inner.c_proj]
            elif kind == "mlp":
                named["mlp.up"] = [inner.gate_proj, inner.up_proj] if self.llama else [inner.c_fc]
                named["mlp.down"] = [inner.down_proj if self.llama else inner.c_proj]
            else:
                named[kind] = [inner]
        return {f"{name}.{key}": modules for key, modules in named.items()}

    def snapshot(self, pick):
        """pick(parameter) under Offramp's names, with matrices as [outputs, inputs]."""
        named = {"embedding": [self.lm.get_input_embeddings()], "norm": [self.final_norm()]}
        if not self.llama:
            named["positions"] = [self.lm.transformer.wpe]
        if not self.lm.config.tie_word_embeddings:
            named["output"] = [self.lm.lm_head]
        for number, block in enumerate(self.layers(), 1):
            named |= self.named_modules_of(f"layers.{number}", self.sublayers(block))
        for layer, head in self.exits.items():
            named |= self.named_modules_of(f"exits.{layer}", head)
        named |= self.named_modules_of("drafter", self.drafter)
        tensors = {}
        for name, modules in named.items():
            for kind, _ in modules[0].named_parameters():
                stacked = torch.cat([pick(getattr(module, kind)) for module in modules])
                tensors[f"{name}.{kind}"] = stacked.t() if type(modules[0]).__name__ == "Conv1D" else stacked
        return tensors


def backward(model, inputs, targets, detach_previous=True):
    """Each head's losses on the scored tokens, and the gradients of their weighted means' sum."""
    exits, scored = model.exit_settings, targets >= 0
    weights = {LAYERS: 1, model.drafter_settings["layer"]: DRAFTER_WEIGHT}
    weights.update(zip(exits["layers"], exits["lossWeights"]))
    logits = model(inputs, detach_previous)
    losses = {layer: F.cross_entropy(logits[layer][scored], targets[scored], reduction="none") for layer in weights}
    model.zero_grad()
    sum(weight * losses[layer].mean() for layer, weight in weights.items()).backward()
    return losses, model.snapshot(lambda p: p.grad)


def write_case(name, arch, activation, tied, exits, drafter):
    torch.manual_seed(len(name))
    model = Model(arch, activation, tied, exits, drafter)
    inputs, targets = torch.randint(VOCABULARY, (2, SEQUENCES, LENGTH))
    targets[0, 4:] = -1
    losses, gradients = backward(model, inputs, targets)

    # A gradient through `previous` would reach the last layer. It has to be large enough for the test to see.
    last = f"layers.{LAYERS}.mlp.down.weight"
    leaked = backward(model, inputs, targets, detach_previous=False)[1][last] - gradients[last]
    assert leaked.abs().max() > 0.01 * gradients[last].abs().max()

    shape = {"layers": LAYERS, "hidden": HIDDEN, "heads": HEADS, "ffn": FFN, "vocabSize": VOCABULARY}
    llama = {"kvHeads": 1, "rotaryBase": 100} if arch == "llama" else {}
    case = {
        "model": {"arch": arch, "activation": activation, "tiedEmbeddings": tied, "maxPositions": POSITIONS, **shape, **llama},
        "exits": exits,
        "drafter": drafter,
        "batch": {"inputs": inputs.flatten().tolist(), "targets": targets.flatten().tolist(), "sequenceLength": LENGTH},
    }  # fmt: skip
    tensors = {key: torch.stack([value, gradients[key]]) for key, value in model.snapshot(lambda p: p.data).items()}
    tensors |= {f"losses.{layer}": each.detach() for layer, each in losses.items()}
    save_file(tensors, FOLDER / f"{name}.safetensors", metadata={"case": json.dumps(case)})


FOLDER.mkdir(parents=True, exist_ok=True)
for case_name, settings in CASES.items():
    write_case(case_name, *settings)
