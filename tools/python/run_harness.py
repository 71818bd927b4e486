"""Scores a multiple-choice task with lm-evaluation-harness, through a server and through transformers in fp32.

The arguments are the model's folder, the server's URL and a JSON Lines file of {"context", "choices"}. It prints, for
each backend, every choice's log-likelihood and whether it is the greedy continuation.
"""

import json
import sys

import lm_eval

folder, url, questions = sys.argv[1:]
BACKENDS = {
    "local-completions": {"model": folder, "base_url": f"{url}/v1/completions", "tokenizer_backend": "huggingface"},
    "hf": {"pretrained": folder, "dtype": "float32"},
}


def scores_through(backend):
    task = {
        "task": "local",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": questions}},
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "context",
        "doc_to_choice": "choices",
        "doc_to_target": 0,
        "metric_list": [{"metric": "acc"}],
    }
    results = lm_eval.simple_evaluate(backend, BACKENDS[backend], tasks=[task], batch_size=4, device="cpu")
    samples = sorted(results["samples"]["local"], key=lambda sample: sample["doc_id"])
    return [[float(score), bool(greedy)] for sample in samples for score, greedy in sample["filtered_resps"]]


print(json.dumps({backend: scores_through(backend) for backend in BACKENDS}))
