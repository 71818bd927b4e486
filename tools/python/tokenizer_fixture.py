"""Writes packages/tokenizer/test/fixtures/families.json: tiny tokenizers laid out as each family's is, and the ids
that transformers gives for texts and chats. The families share two vocabularies, which the file holds once.
encoders.json beside it has the same for the WordPiece and Unigram families."""

import itertools
import json
import struct
import tempfile
from pathlib import Path

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoTokenizer
from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX

FILE = Path(__file__).parents[2] / "packages/tokenizer/test/fixtures/families.json"

TEXTS = [
    "The cat's on the mat, and THEY'LL say it isn't 1234567.",
    " the leading space,  two more\r\n\r\nand a last one ",
    "def f(x):\n\tif x >= 10:\n        return [x ** 2]  # the end\n",
    "日本語の文章。中文，한국어",
    "😀 👩‍👩‍👧 cafe\u0301 café\u00a0€",
    "<s>the</s> the<|im_end|>the <think>the<|endoftext|>",
    "",
]
CHATS = [
    {"messages": [{"role": "user", "content": "Is 1 < 2? 日本 😀"}]},
    {
        "messages": [
            {"role": "system", "content": " the rules\u0085\n"},
            {"role": "user", "content": "\nthe <b>question</b>\ufeff"},
            {"role": "assistant", "content": "<think>\nthe idea\n</think>\n\n  the answer"},
        ],
        "addGenerationPrompt": False,
    },
    {"messages": [{"role": "user", "content": "the"}], "variables": {"enable_thinking": False}},
]

TAGGED_TURNS = """{% for turn in messages %}
  {% set said = turn.content.split('</think>')[-1].lstrip('\\n') %}
<|im_start|>{{ turn.role }}
{{ said }}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}
<|im_start|>assistant
  {% if enable_thinking is false %}<think></think>{% endif %}
{% endif %}
"""
PLAIN_TURNS = (
    "{{ bos_token }}{% if tools is not none %}tools{% endif %}{% for turn in messages %}"
    "{{ turn.role ~ ': ' ~ turn.content | trim ~ eos_token }}{% endfor %}{{ 'the reply:' if add_generation_prompt }}"
)


def trained(pre_tokenizer, size, **options):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.train_from_iterator(TEXTS[:5], trainers.BpeTrainer(vocab_size=size, show_progress=False, **options))
    model = json.loads(tokenizer.to_str())["model"]
    return {"vocab": model["vocab"], "merges": [" ".join(pair) for pair in model["merges"]]}


# Merges are learnt across words, so that a wrong split shows in the ids.
BYTES_ONLY = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
WORDS = pre_tokenizers.ByteLevel(add_prefix_space=False)
FALLBACK = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
VOCABULARIES = {
    "bytes": trained(BYTES_ONLY, 400, initial_alphabet=BYTES_ONLY.alphabet(), max_token_length=5),
    "pieces": trained(pre_tokenizers.Metaspace(split=False), 350, special_tokens=FALLBACK, limit_alphabet=16),
}
NEXT_ID = len(VOCABULARIES["bytes"]["vocab"])


def definition(vocabulary, special, options=None, **stages):
    vocab, merges = VOCABULARIES[vocabulary].values()
    tokenizer = Tokenizer(models.BPE(vocab, [tuple(merge.split(" ")) for merge in merges], **(options or {})))
    for name, stage in {"decoder": decoders.ByteLevel(), **stages}.items():
        setattr(tokenizer, name, stage)
    tokenizer.add_special_tokens(special)
    return json.loads(tokenizer.to_str())


def split_by(pattern):
    return pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(pattern), "isolated"), BYTES_ONLY])


def begins_with(token, id):
    return processors.TemplateProcessing(single=f"{token} $A", special_tokens=[(token, id)])


def declared(*tokens):
    return {
        NEXT_ID + at: {"content": token, "special": token.startswith("<|"), "normalized": False}
        for at, token in enumerate(tokens)
    }


def llama2(**settings):
    return "pieces", {
        "tokenizer.json": definition(
            "pieces",
            FALLBACK[:3],
            {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True},
            normalizer=normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]),
            post_processor=begins_with("<s>", 1),
            decoder=decoders.Sequence(
                [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
            ),
        ),
        "tokenizer_config.json": {"tokenizer_class": "LlamaTokenizer", "chat_template": PLAIN_TURNS, **settings},
    }


CHAT_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
QWEN_CONFIG = {
    "tokenizer_class": "Qwen2Tokenizer",
    "bos_token": None,
    "eos_token": "<|im_end|>",
    "added_tokens_decoder": declared(*CHAT_TOKENS, "<think>", "</think>"),
    "chat_template": TAGGED_TURNS,
}
# A family with no tokenizer.json has vocab.json and merges.txt.
FAMILIES = {
    "GPT-2": ("bytes", {
        "tokenizer.json": definition("bytes", CHAT_TOKENS[:1], pre_tokenizer=WORDS),
        "config.json": {"model_type": "gpt2"},
    }),
    "GPT-2 from vocab.json, with add_bos_token and add_eos_token": ("bytes", {
        "added_tokens.json": {"<|endoftext|>": NEXT_ID, "<think>": NEXT_ID + 1},
        "tokenizer_config.json": {"tokenizer_class": "GPT2Tokenizer", "add_bos_token": True, "add_eos_token": True,
                                  "bos_token": "<|endoftext|>", "eos_token": "<|endoftext|>"},
    }),
    "SmolLM2": ("bytes", {
        "tokenizer.json": definition(
            "bytes", CHAT_TOKENS, pre_tokenizer=pre_tokenizers.Sequence([pre_tokenizers.Digits(True), WORDS])
        ),
        # GPT2Tokenizer, which the real one names, would drop the digit splitting that the model was trained with.
        "tokenizer_config.json": {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": "overridden"},
        "chat_template.jinja": TAGGED_TURNS.replace("\n", "\r\n"),
    }),
    "Llama 3": ("bytes", {
        "tokenizer.json": definition(
            "bytes", ["<|begin_of_text|>", "<|eot_id|>"], {"ignore_merges": True},
            pre_tokenizer=split_by(PRETOKENIZE_REGEX.replace(r"|\p{N}|", r"|\p{N}{1,3}|")),
            post_processor=processors.Sequence([processors.ByteLevel(), begins_with("<|begin_of_text|>", NEXT_ID)]),
        ),
        "tokenizer_config.json": {
            "tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<|begin_of_text|>", "eos_token": "<|eot_id|>",
            "chat_template": [{"name": "rag", "template": "unused"}, {"name": "default", "template": PLAIN_TURNS}],
        },
        "chat_template.json": {"chat_template": "unused"},
    }),
    "TinyLlama": llama2(legacy=False),
    "Llama 2, legacy": llama2(legacy=True),
    "Llama 2, with no prefix space": llama2(add_prefix_space=False),
    "Llama 2, with add_bos_token and add_eos_token against tokenizer.json": llama2(
        add_bos_token=False, add_eos_token=True
    ),
    "Qwen": ("bytes", {
        "tokenizer.json": definition(
            "bytes", CHAT_TOKENS, normalizer=normalizers.NFC(), pre_tokenizer=split_by(PRETOKENIZE_REGEX)
        ),
        "tokenizer_config.json": QWEN_CONFIG,
    }),
    "Qwen from vocab.json": ("bytes", {"tokenizer_config.json": QWEN_CONFIG}),
}  # fmt: skip


def load(files):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return AutoTokenizer.from_pretrained(folder)


def write(file, fixture):
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(fixture, ensure_ascii=False, separators=(",", ":")) + "\n", encoding="utf-8")


def record(vocabulary, files):
    vocab, merges = VOCABULARIES[vocabulary].values()
    older = {} if "tokenizer.json" in files else {"vocab.json": vocab, "merges.txt": "\n".join(merges)}
    tokenizer = load({**files, **older})
    if not older:
        del files["tokenizer.json"]["model"]["vocab"], files["tokenizer.json"]["model"]["merges"]
    ids = [tokenizer.encode(text) for text in TEXTS]
    chat_ids = [
        tokenizer.apply_chat_template(
            chat["messages"],
            add_generation_prompt=chat.get("addGenerationPrompt", True),
            return_dict=False,
            **chat.get("variables", {}),
        )
        for chat in (CHATS if tokenizer.chat_template else [])
    ]
    return {"vocabulary": vocabulary, "files": files, "ids": ids, "chatIds": chat_ids}


families = {name: record(*family) for name, family in FAMILIES.items()}
write(FILE, {"texts": TEXTS, "chats": CHATS, "vocabularies": VOCABULARIES, "families": families})


def character_map(rules):
    """Compiles rules into SentencePiece's format, which packages/tokenizer/src/pipeline/character-map.ts describes."""
    root, replacements = {}, b""
    for key, replacement in rules.items():
        node = root
        for byte in key.encode():
            node = node.setdefault(byte, {})
        node[0] = len(replacements)
        replacements += replacement.encode() + b"\0"
    units, bases = {0: 0}, set()

    def place(node, at):
        # The root's children go far enough away for its offset to take the scaled form.
        free = (base for base in itertools.count(256 if at == 0 else 1) if base not in bases)
        base = next(base for base in free if all(base ^ byte not in units for byte in node))
        bases.add(base)
        offset = base << 2 | 1 << 9 if at == 0 else (base ^ at) << 10
        units[at] |= offset | (0 in node) << 8
        units.update({base ^ byte: byte or 1 << 31 | child for byte, child in node.items()})
        for byte in filter(None, node):
            place(node[byte], base ^ byte)

    place(root, 0)
    return struct.pack("<513I", 2048, *(units.get(at, 0) for at in range(512))) + replacements


# Not NFKC's rules. Some keys are longer than a grapheme that is looked up whole, and some start with another key.
RULES = {
    "\t": " ", "\n": " ", "\r": " ", "\u00a0": " ", "\u0001": "", "\u200d": " ", "€": "the", "²": "2", "😀": "ab",
    "e\u0301": "é", "²\u0301": "b", "ｶ": "カ", "\uff9e": "\u3099", "ｶ\uff9e": "ガ", "ab": "ba",
}  # fmt: skip
ENCODER_TEXTS = [
    *TEXTS,
    "Café CAFE\u0301 the[MASK]s <mask> a [SEP] Cats THECAT <extra_id_0>",
    "²\u0301 ²\u0301\u0301 ｶ\uff9e e\u0301\u0301 e\u0301\u0301\u0301 \u0001ab € 😀\u200d😀 aaa aaaaa",
]
PIECES = [*"▁abcehst2éカガ\u3099\u0301日", "▁the", "▁cat", "he", "at", "aa", "ab", "▁a"]


def unigram(class_name, special, template):
    scored = [(token, 0.0) for token in special] + [(piece, -2 - at % 5 / 4) for at, piece in enumerate(PIECES)]
    tokenizer = Tokenizer(models.Unigram(scored, special.index("<unk>")))
    tokenizer.normalizer = normalizers.Precompiled(character_map(RULES))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    framing = [(token, id) for id, token in enumerate(special) if token in template]
    tokenizer.post_processor = processors.TemplateProcessing(single=template, special_tokens=framing)
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.add_special_tokens(special)
    config = {"tokenizer_class": class_name, "extra_ids": special.count("<extra_id_0>")}
    return {"tokenizer.json": json.loads(tokenizer.to_str()), "tokenizer_config.json": config}


def bert(line_end="\n", **settings):
    tokens = "[PAD] [unused0] [UNK] [CLS] [SEP] [MASK] the The cat Cat cafe café Café a s ' , . 日 本 日本 ##s ##cat ##a"
    return {
        "vocab.txt": "".join(token + line_end for token in tokens.split()),
        "tokenizer_config.json": settings,
        "config.json": {"model_type": "bert"},
    }


ENCODERS = {
    "BERT from vocab.txt": bert(),
    "cased BERT from vocab.txt with CRLF": bert("\r\n", do_lower_case=False),
    "BERT with accents and unbroken ideographs": bert(strip_accents=False, tokenize_chinese_chars=False),
    "BERT with added_tokens.json": {**bert(), "added_tokens.json": {"thecat": 24}},
    "T5": unigram("T5Tokenizer", ["<pad>", "</s>", "<unk>", "<extra_id_0>"], "$A </s>"),
    "XLM-R": unigram("XLMRobertaTokenizer", ["<s>", "<pad>", "</s>", "<unk>", "<mask>"], "<s> $A </s>"),
}
encoders = {name: {"files": files, "ids": load(files)(ENCODER_TEXTS)["input_ids"]} for name, files in ENCODERS.items()}
write(FILE.with_name("encoders.json"), {"texts": ENCODER_TEXTS, "families": encoders})
