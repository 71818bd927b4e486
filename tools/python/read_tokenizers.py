"""Reads a job from standard input, and prints what Hugging Face's libraries make of it: the ids that transformers
gives the texts with each folder, and how well the Rust trainers compress, between the same stages as ours."""

import json
import shutil
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import AutoTokenizer


def documents(file):
    return [json.loads(line)["text"] for line in Path(file).read_text(encoding="utf-8").splitlines()]


def read(folder, texts):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    return {
        "ids": tokenizer(texts, verbose=False)["input_ids"],
        "pairTypes": tokenizer("a", "a").get("token_type_ids"),
        "maskToken": tokenizer.mask_token,
    }


def held_out_tokens(kind, folder, train, validation):
    tokenizer = Tokenizer.from_file(str(Path(folder, "tokenizer.json")))
    special = [token.content for token in tokenizer.get_added_tokens_decoder().values()]
    fallback = [f"<0x{byte:02X}>" for byte in range(256)]
    model, trainer, options = {
        "byte-bpe": (models.BPE(), trainers.BpeTrainer, {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet()}),
        "wordpiece": (models.WordPiece(unk_token="[UNK]"), trainers.WordPieceTrainer, {}),
        "unigram": (models.Unigram(), trainers.UnigramTrainer, {"unk_token": "<unk>"}),
        "fallback-bpe": (models.BPE(unk_token="<unk>", byte_fallback=True), trainers.BpeTrainer, {}),
    }[kind]
    reserved = special + (fallback if "<unk>" in special else [])
    peer = Tokenizer(model)
    peer.normalizer, peer.pre_tokenizer = tokenizer.normalizer, tokenizer.pre_tokenizer
    size = tokenizer.get_vocab_size()
    peer.train_from_iterator(train, trainer(vocab_size=size, special_tokens=reserved, show_progress=False, **options))
    return sum(len(encoding) for encoding in peer.encode_batch(validation))


job = json.loads(sys.stdin.buffer.read())
for model_id, folder in job["vocabularyFolders"].items():
    Path(folder).mkdir()
    for name in ["vocab.txt", "tokenizer_config.json", "config.json"]:
        shutil.copyfile(hf_hub_download(model_id, name), Path(folder, name))
corpus = documents(job["train"]), documents(job["validation"])
readings = {name: read(folder, job["texts"]) for name, folder in job["folders"].items()}
tokens = {kind: held_out_tokens(kind, job["folders"][kind], *corpus) for kind in job["kinds"]}
json.dump({"readings": readings, "heldOutTokens": tokens}, sys.stdout)
