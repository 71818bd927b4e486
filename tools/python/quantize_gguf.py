"""Has llama.cpp round an F16 GGUF file, as llama-quantize and llama-imatrix would.

    python quantize_gguf.py importance SOURCE OUT.npz < lists-of-ids.json
    python quantize_gguf.py Q4_K_M SOURCE OUT.gguf [--importance FILE.npz] [--whole-vocabulary]
"""

import argparse
import collections
import ctypes
import json
import os
import sys

import llama_cpp
import numpy as np
from read_gguf import open_gguf

FLOATS = ctypes.POINTER(ctypes.c_float)


class Tensor(ctypes.Structure):
    """ggml.h's `ggml_tensor`, as far as its name."""


Tensor._fields_ = [
    ("type", ctypes.c_int),
    ("buffer", ctypes.c_void_p),
    ("ne", ctypes.c_int64 * 4),
    ("nb", ctypes.c_size_t * 4),
    ("op", ctypes.c_int),
    ("op_params", ctypes.c_int32 * 16),
    ("flags", ctypes.c_int32),
    ("src", ctypes.POINTER(Tensor) * 10),
    ("view_src", ctypes.c_void_p),
    ("view_offs", ctypes.c_size_t),
    ("data", FLOATS),
    ("name", ctypes.c_char * 64),
]


def measure_importance(source, lists, threads):
    """The mean square of each input of each layer's matrices. As in llama-imatrix, the output matrix has none."""
    op_name = llama_cpp.llama_cpp._lib.ggml_op_name
    op_name.restype = ctypes.c_char_p
    squares, rows = collections.defaultdict(float), collections.Counter()

    @llama_cpp.ggml_backend_sched_eval_callback
    def watch(address, asking, _):
        node = Tensor.from_address(address)
        if asking:
            return op_name(node.op) == b"MUL_MAT" and node.src[0].contents.name.startswith(b"blk.")
        name, inputs = node.src[0].contents.name.decode(), node.src[1].contents
        values = np.ctypeslib.as_array(inputs.data, (inputs.ne[1], inputs.nb[1] // 4))[:, : inputs.ne[0]]
        squares[name] += np.square(values).sum(0, dtype=np.float64)
        rows[name] += len(values)
        return True

    logits_of = open_gguf(source, max(map(len, lists)), threads, watch)
    for ids in lists:
        logits_of(ids)
    if set(rows.values()) != {sum(map(len, lists))}:
        sys.exit("Some of llama.cpp's products were not seen. Compare `Tensor` with this version's ggml.h.")
    return {name: (total / rows[name]).astype(np.float32) for name, total in squares.items()}


def quantize(source, path, type_name, importance=None, threads=1, whole_vocabulary=False):
    params = llama_cpp.llama_model_quantize_default_params()
    params.nthread = threads
    params.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{type_name}", None) or sys.exit(f"llama.cpp has no type {type_name}.")
    if whole_vocabulary:
        params.token_embedding_type = params.output_tensor_type = llama_cpp.GGML_TYPE_F16
    if importance:
        entries = [(name.encode(), values.ctypes.data_as(FLOATS), len(values)) for name, values in importance.items()]
        # An empty entry ends the list.
        params.imatrix = (llama_cpp.llama_model_imatrix_data * (len(entries) + 1))(*entries)
    unfinished = f"{path}.{os.getpid()}.partial"
    if llama_cpp.llama_model_quantize(str(source).encode(), unfinished.encode(), ctypes.byref(params)):
        sys.exit(f"llama.cpp cannot make {type_name} from {source}.")
    os.replace(unfinished, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for positional in ("type", "source", "out"):
        parser.add_argument(positional)
    parser.add_argument("--importance")
    parser.add_argument("--whole-vocabulary", action="store_true", help="leave the embedding and the output matrix in F16")
    parser.add_argument("--threads", type=int, default=1)
    given = parser.parse_args()
    if given.type == "importance":
        unfinished = f"{given.out}.{os.getpid()}.partial.npz"
        np.savez(unfinished, **measure_importance(given.source, json.load(sys.stdin), given.threads))
        os.replace(unfinished, given.out)
    else:
        importance = given.importance and dict(np.load(given.importance))
        quantize(given.source, given.out, given.type, importance, given.threads, given.whole_vocabulary)
