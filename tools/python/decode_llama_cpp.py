"""A llama.cpp built for this CPU in `pnpm bench decode`, `quality`, `serve` and `exits`, called through its C interface.

The arguments are the GGUF file and the thread count.
"""

import ctypes
import functools
import re
import sys
import time

import llama_cpp
import llama_drafts
import numpy as np
from decode_protocol import serve
from read_gguf import open_gguf

path, threads = sys.argv[1], int(sys.argv[2])
# The bindings leave out thread pools. ggml's functions are found through the library that depends on it.
library = llama_cpp.llama_cpp._lib
GGML_MAX_N_THREADS = 512
WINDOW_TOKENS = 512
# The least that llama.cpp gives a sequence, and enough for the benchmark's.
SEQUENCE_SLOTS = 256


class ThreadPoolParams(ctypes.Structure):
    _fields_ = [
        ("cpumask", ctypes.c_bool * GGML_MAX_N_THREADS),
        ("n_threads", ctypes.c_int),
        ("prio", ctypes.c_int),
        ("poll", ctypes.c_uint32),
        ("strict_cpu", ctypes.c_bool),
        ("paused", ctypes.c_bool),
    ]


class GgufInitParams(ctypes.Structure):
    _fields_ = [("no_alloc", ctypes.c_bool), ("ctx", ctypes.c_void_p)]


@functools.cache
def thread_pool():
    library.ggml_threadpool_params_default.restype = ThreadPoolParams
    library.ggml_threadpool_new.restype = ctypes.c_void_p
    return ctypes.c_void_p(library.ggml_threadpool_new(ctypes.byref(library.ggml_threadpool_params_default(threads))))


@functools.cache
def load_model(file, mmap, repack):
    params = llama_cpp.llama_model_default_params()
    params.n_gpu_layers = 0
    params.load_mode = llama_cpp.LLAMA_LOAD_MODE_MMAP if mmap else llama_cpp.LLAMA_LOAD_MODE_NONE
    params.use_extra_bufts = repack
    return llama_cpp.llama_model_load_from_file(file.encode(), params) or sys.exit(f"llama.cpp cannot load {file}.")


@functools.cache
def open_context(file, *, contextSize, microBatch, flashAttention, cacheType, threadPool, mmap, repack, sequences=1, unifiedCache=False):
    params = llama_cpp.llama_context_default_params()
    params.n_ctx = params.n_batch = contextSize
    params.n_seq_max, params.kv_unified = sequences, unifiedCache
    params.n_ubatch = microBatch
    params.n_threads = params.n_threads_batch = threads
    params.flash_attn_type = (
        llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED if flashAttention else llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED
    )
    params.type_k = params.type_v = {"f32": 0, "f16": 1, "bf16": 30}[cacheType]
    params.offload_kqv = params.op_offload = False
    params.no_perf = True
    context = llama_cpp.llama_init_from_model(load_model(file, mmap, repack), params) or sys.exit("llama.cpp has no context.")
    if threadPool:
        library.llama_attach_threadpool(ctypes.c_void_p(context), thread_pool(), thread_pool())
    return context


def context_of(settings, file=path):
    return open_context(file, **dict(sorted(settings.items())))


def start_sequence(settings):
    context = context_of(settings)
    llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), False)
    vocab_size = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(llama_cpp.llama_get_model(context)))

    def forward(ids):
        tokens = (llama_cpp.llama_token * len(ids))(*ids)
        if status := llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(tokens, len(ids))):
            sys.exit(f"llama_decode returned {status}.")
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(context, -1), (vocab_size,))

    return forward


def requests(prompts, tokens, settings):
    """Reads the prompts a micro-batch at a time, and then decodes them together. Only `llama_decode` is timed."""
    shape = {"sequences": len(prompts), "contextSize": len(prompts) * SEQUENCE_SLOTS}
    context = context_of({**settings, **shape})
    llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), False)
    vocab_size = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(llama_cpp.llama_get_model(context)))
    batch = llama_cpp.llama_batch_init(shape["contextSize"], 0, 1)
    texts, seconds, first_token_seconds = [list(ids) for ids in prompts], 0, []

    def extend(sequences, unread):
        """Reads the last `unread` tokens of each sequence, and adds its most likely next one."""
        nonlocal seconds
        rows = [(one, at) for one in sequences for at in range(len(texts[one]) - unread, len(texts[one]))]
        batch.n_tokens = len(rows)
        for row, (one, at) in enumerate(rows):
            batch.token[row], batch.pos[row], batch.logits[row] = texts[one][at], at, at == len(texts[one]) - 1
            batch.n_seq_id[row], batch.seq_id[row][0] = 1, one
        start = time.perf_counter()
        if status := llama_cpp.llama_decode(context, batch):
            sys.exit(f"llama_decode returned {status}.")
        seconds += time.perf_counter() - start
        for place, one in enumerate(sequences):
            logits = llama_cpp.llama_get_logits_ith(context, (place + 1) * unread - 1)
            texts[one].append(int(np.ctypeslib.as_array(logits, (vocab_size,)).argmax()))

    everyone, length = range(len(prompts)), len(prompts[0])
    together = settings["microBatch"] // length
    for first in everyone[::together]:
        group = everyone[first : first + together]
        extend(group, length)
        first_token_seconds += [seconds] * len(group)
    for _ in range(tokens - 1):
        extend(everyone, 1)
    llama_cpp.llama_batch_free(batch)
    return {"seconds": seconds, "firstTokenSeconds": first_token_seconds}


def weight_bytes():
    """Of the matrices that a token reads. PyPI's gguf would take seconds over the vocabulary."""
    library.gguf_init_from_file.restype, library.gguf_get_tensor_name.restype = ctypes.c_void_p, ctypes.c_char_p
    library.gguf_get_n_tensors.restype = library.gguf_get_tensor_size.restype = ctypes.c_int64
    file = ctypes.c_void_p(library.gguf_init_from_file(path.encode(), GgufInitParams(no_alloc=True)))
    indices = map(ctypes.c_int64, range(library.gguf_get_n_tensors(file)))
    sizes = {library.gguf_get_tensor_name(file, at).decode(): library.gguf_get_tensor_size(file, at) for at in indices}
    in_layers = sum(size for name, size in sizes.items() if re.fullmatch(r"blk\..*(?<!_norm)\.weight", name))
    return in_layers + sizes.get("output.weight", sizes["token_embd.weight"])


def describe():
    # The features show whether it really was built for this CPU.
    features = llama_cpp.llama_print_system_info().decode().replace(" = 1 |", "").strip()
    device = f"llama-cpp-python {llama_cpp.__version__}, llama.cpp {llama_cpp.llama_version().decode()}, {features}"
    return {"device": device, "weightBytes": weight_bytes()}


reader = functools.cache(lambda: open_gguf(path, WINDOW_TOKENS, threads))
serve(describe, start_sequence, lambda ids: reader()(ids), requests=requests, **llama_drafts.handlers(context_of))
