"""Writes packages/tokenizer/test/fixtures/families.json: tiny tokenizers laid out as each family's is, and the ids
that transformers gives for texts and chats. The families share two vocabularies, which the file holds once."""

import json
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


def record(vocabulary, files):
    vocab, merges = VOCABULARIES[vocabulary].values()
    older = {} if "tokenizer.json" in files else {"vocab.json": vocab, "merges.txt": "\n".join(merges)}
    with tempfile.TemporaryDirectory() as folder:
        for name, content in {**files, **older}.items():
            Path(folder, name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        tokenizer = AutoTokenizer.from_pretrained(folder)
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
fixture = {"texts": TEXTS, "chats": CHATS, "vocabularies": VOCABULARIES, "families": families}
FILE.parent.mkdir(exist_ok=True)
FILE.write_text(json.dumps(fixture, ensure_ascii=False, separators=(",", ":")) + "\n", encoding="utf-8")
