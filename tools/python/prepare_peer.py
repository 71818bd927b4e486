"""Hugging Face's Rust tokenizers doing the work of `offramp prepare`: JSON Lines in, 16-bit tokens out.

Usage: prepare_peer.py TOKENIZER_JSON END_OF_TEXT_ID DATA OUT. RAYON_NUM_THREADS sets the threads.
"""

import itertools
import json
import resource
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy
from tokenizers import Tokenizer

DOCUMENTS_A_BATCH = 1000

tokenizer_file, end_of_text, data, out = sys.argv[1:]
tokenizer = Tokenizer.from_file(tokenizer_file)
tokenizer.encode_special_tokens = True


def write(encodings, tokens):
    for encoding in encodings:
        tokens.write(numpy.array(encoding.ids + [int(end_of_text)], dtype=numpy.uint16).tobytes())


# Encoding releases the interpreter's lock, so reading and writing overlap with it, as ours do.
with open(data, encoding="utf-8") as lines, open(out, "wb") as tokens, ThreadPoolExecutor(1) as encoder:
    pending = None
    while texts := [json.loads(line)["text"] for line in itertools.islice(lines, DOCUMENTS_A_BATCH)]:
        previous, pending = pending, encoder.submit(tokenizer.encode_batch_fast, texts, add_special_tokens=False)
        if previous:
            write(previous.result(), tokens)
    write(pending.result(), tokens)

peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(peak if sys.platform == "darwin" else 1024 * peak)
