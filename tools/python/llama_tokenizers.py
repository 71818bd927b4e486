"""Runs llama.cpp's own tokenizer, for `pnpm soak tokenizers` and gguf_tokenizer_fixture.py.

With a GGUF file as its argument, it prints the header's values as JSON. With none, it reads {header, texts}, and prints
what llama.cpp makes of them."""

import json
import struct
import sys
import tempfile
from pathlib import Path

import gguf
import llama_cpp
from gguf import GGUFValueType as Type

SCALARS = dict(zip([0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12], "BbHhIif?Qqd"))


def header_of(path):
    """gguf's own reader takes minutes over a large vocabulary."""
    with open(path, "rb") as file:

        def take(layout):
            return struct.unpack("<" + layout, file.read(struct.calcsize("<" + layout)))

        def value(kind):
            if kind == Type.STRING:
                return file.read(*take("Q")).decode()
            if kind == Type.ARRAY:
                item, count = take("IQ")
                return [value(item) for _ in range(count)]
            return take(SCALARS[kind])[0]

        return {value(Type.STRING): value(*take("I")) for _ in range(take("4sIQQ")[3])}


def write_header(header, path):
    writer = gguf.GGUFWriter(path, "llama")
    for key, value in header.items():
        if not key.startswith("tokenizer.") and key != "general.name":
            continue
        if isinstance(value, list):
            item = Type.FLOAT32 if key.endswith("scores") else Type.get_type(value[0])
            writer.add_key_value(key, value, Type.ARRAY, item)
        else:
            writer.add_key_value(key, value, Type.UINT32 if type(value) is int else Type.get_type(value))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


def reading_of(header, texts):
    """The ids of each text as a prompt and as plain text, and the tokens at which llama.cpp stops."""
    params = llama_cpp.llama_model_default_params()
    params.vocab_only = True
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "vocabulary.gguf"
        write_header(header, path)
        model = llama_cpp.llama_model_load_from_file(bytes(path), params)
    if not model:
        sys.exit(f"llama.cpp cannot load {header.get('general.name')}")
    vocab = llama_cpp.llama_model_get_vocab(model)

    def encode(text, special):
        data = text.encode()
        ids = (llama_cpp.llama_token * (3 * len(data) + 8))()
        return ids[: llama_cpp.llama_tokenize(vocab, data, len(data), ids, len(ids), special, special)]

    reading = {
        "prompts": [encode(text, True) for text in texts],
        "documents": [encode(text, False) for text in texts],
        "ends": [id for id in range(llama_cpp.llama_vocab_n_tokens(vocab)) if llama_cpp.llama_vocab_is_eog(vocab, id)],
    }
    llama_cpp.llama_model_free(model)
    return reading


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(header_of(sys.argv[1])))
    else:
        print(json.dumps(reading_of(**json.load(sys.stdin))))
