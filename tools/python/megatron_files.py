"""Reads and writes indexed datasets with megatron-core.

The file that the argument names holds {"read": [prefix], "write": [{"prefix", "dtype", "documents"}]}, where a document is a list of
sequences of ids. Standard output is the documents of each dataset that was read.
"""

import importlib.util
import json
import sys
import types

import numpy
import torch

# Importing megatron.core loads its whole trainer, which needs an older PyTorch. The dataset's module wants only a
# logging function of all that, so the package is entered without running its __init__.
sys.modules["megatron.core"] = importlib.util.module_from_spec(importlib.util.find_spec("megatron.core"))
sys.modules["megatron.core.utils"] = types.SimpleNamespace(log_single_rank=lambda *_: None)
from megatron.core.datasets.indexed_dataset import IndexedDataset, IndexedDatasetBuilder

with open(sys.argv[1], encoding="utf-8") as file:
    request = json.load(file)

for dataset in request["write"]:
    builder = IndexedDatasetBuilder(dataset["prefix"] + ".bin", dtype=getattr(numpy, dataset["dtype"]))
    for document in dataset["documents"]:
        for sequence in document:
            builder.add_item(torch.tensor(sequence))
        builder.end_document()
    builder.finalize(dataset["prefix"] + ".idx")


def documents_of(prefix):
    dataset = IndexedDataset(prefix)
    starts = dataset.document_indices.tolist()
    return [[dataset[sequence].tolist() for sequence in range(first, end)] for first, end in zip(starts, starts[1:])]


print(json.dumps([documents_of(prefix) for prefix in request["read"]]))
