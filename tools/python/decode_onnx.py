"""ONNX Runtime GenAI in `pnpm bench decode` and `quality`. The arguments are write_onnx.py's folder and the thread count."""

import functools
import json
import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime_genai as genai
from decode_protocol import serve

folder, threads = sys.argv[1], int(sys.argv[2])
# The cache is allocated whole, so it is no longer than a window.
MAX_LENGTH = 512


@functools.cache
def load_model(filename):
    config = genai.Config(folder)
    session = {"intra_op_num_threads": threads, "inter_op_num_threads": 1}
    config.overlay(json.dumps({"model": {"decoder": {"filename": filename, "session_options": session}}}))
    return genai.Model(config)


def new_generator(filename):
    params = genai.GeneratorParams(load_model(filename))
    params.set_search_options(max_length=MAX_LENGTH)
    return genai.Generator(load_model(filename), params)


def start_sequence(_settings):
    generator = new_generator("model.onnx")

    def forward(ids):
        generator.append_tokens(np.array(ids, np.int32))
        return generator.get_logits()

    return forward


def all_logits(ids):
    generator = new_generator("all_logits.onnx")
    generator.append_tokens(np.array(ids, np.int32))
    return generator.get_output("logits")


def describe():
    with open(os.path.join(folder, "size.json")) as file:
        return {"device": f"onnxruntime-genai {genai.__version__}", **json.load(file)}


serve(describe, start_sequence, all_logits)
