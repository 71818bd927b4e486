"""Writes packages/models/test/encoders/fixtures/: tiny embedders and classifiers, and what their own libraries compute.

It needs requirements-encoders.txt too.
"""

import json
import shutil
import string
import tempfile
from pathlib import Path

import torch
import transformers as hf
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer
from tiny_models import FFN, HEADS, HIDDEN, randomise, short
from tokenizers import Tokenizer, models, pre_tokenizers, processors

FOLDER = Path(__file__).parents[2] / "packages/models/test/encoders/fixtures"
LONG = "the quick brown fox jumps over the lazy dog. " * 5
TEXTS = ["Where is my order?", "a", "", " It came late, and broken. ", LONG]
PAIRS = [["Where is it?", text] for text in TEXTS if text] + [[LONG, "late"], [LONG, LONG[5:]], [LONG[5:], LONG]]
SIZES = {"num_hidden_layers": 2, "hidden_size": HIDDEN, "num_attention_heads": HEADS, "intermediate_size": FFN}
LETTERS = string.ascii_lowercase


def numbered(words):
    return {word: index for index, word in enumerate(words)}


def word_pieces(kind=hf.BertTokenizer, **options):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *LETTERS, *(f"##{letter}" for letter in LETTERS), *".,:?[]"]
    return kind(vocab=numbered(words), model_max_length=128, **options)


def byte_pieces():
    words = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *string.ascii_letters, *"Ġ.,:?"]
    return hf.RobertaTokenizer(vocab=numbered(words), merges=[])


def closing_pieces():
    """As a decoder's that embeds: it ends each text with a token to pool."""
    tokenizer = Tokenizer(models.BPE(numbered(["<end>", *string.ascii_letters, *"Ġ.,:?"]), []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.post_processor = processors.TemplateProcessing("$A <end>", special_tokens=[("<end>", 0)])
    return hf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<end>", pad_token="<end>")


def save(folder, kind, tokenizer, **fields):
    model = kind(kind.config_class(vocab_size=len(tokenizer), **{"max_position_embeddings": 128, **fields})).eval()
    randomise(model)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model


def write(path, value):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value, ensure_ascii=False) + "\n")


def add_older_files(folder, flag, length):
    """As sentence-transformers wrote them up to version 5.3, and as most models on the Hub have them."""
    paths = {"Transformer": "", "Pooling": "1_Pooling", "Normalize": "2_Normalize"}
    modules = [
        {"idx": at, "name": str(at), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for at, (kind, path) in enumerate(paths.items())
    ]
    write(folder / "modules.json", modules)
    write(folder / "1_Pooling/config.json", {"word_embedding_dimension": HIDDEN, "pooling_mode_mean_tokens": False, flag: True})
    write(folder / "sentence_bert_config.json", {"max_seq_length": length, "do_lower_case": False})
    write(folder / "config_sentence_transformers.json", {"prompts": {"query": "query: "}, "default_prompt_name": None})


def record_embedder(folder):
    model = SentenceTransformer(str(folder), device="cpu")
    embed = lambda **options: [short(model.encode(text, **options)) for text in TEXTS]
    write(folder / "expected.json", {"texts": TEXTS, "embeddings": embed(), "asQueries": embed(prompt_name="query")})


@torch.no_grad()
def record_classifier(name, kind, tokenizer, **fields):
    model = save(FOLDER / name, kind, tokenizer, **fields)
    inputs = TEXTS + PAIRS
    encoded = [tokenizer(*([one] if isinstance(one, str) else one), truncation=True, max_length=128, return_tensors="pt") for one in inputs]
    write(FOLDER / name / "expected.json", {"inputs": inputs, "logits": [short(model(**one).logits[0]) for one in encoded]})


torch.manual_seed(0)
shutil.rmtree(FOLDER, ignore_errors=True)

save(FOLDER / "embedder", hf.BertModel, word_pieces(), **SIZES)
add_older_files(FOLDER / "embedder", "pooling_mode_mean_tokens", 128)
save(FOLDER / "decoder", hf.Qwen3ForCausalLM, closing_pieces(), **SIZES, num_key_value_heads=1, head_dim=4)
add_older_files(FOLDER / "decoder", "pooling_mode_lasttoken", 100)

# In the current format, with all that the two above lack.
with tempfile.TemporaryDirectory() as backbone:
    save(backbone, hf.RobertaModel, byte_pieces(), **SIZES, max_position_embeddings=66, type_vocab_size=1)
    modes = ("max", "cls", "weightedmean", "mean_sqrt_len_tokens")
    modules = [
        Transformer(backbone, max_seq_length=64),
        Pooling(HIDDEN, pooling_mode=modes, include_prompt=False),
        Dense(len(modes) * HIDDEN, 6),
    ]
    prompts = {"query": "Ask:", "document": "Tell:"}
    SentenceTransformer(modules=modules, prompts=prompts, default_prompt_name="document", device="cpu").save(
        str(FOLDER / "dense"), create_model_card=False
    )
settings = FOLDER / "dense/sentence_bert_config.json"
write(settings, {**json.loads(settings.read_text()), "do_lower_case": True})
for name in ["embedder", "decoder", "dense"]:
    record_embedder(FOLDER / name)

record_classifier("reranker", hf.BertForSequenceClassification, word_pieces(), **SIZES, num_labels=1)
record_classifier(
    "classifier", hf.DistilBertForSequenceClassification, word_pieces(hf.DistilBertTokenizer),
    n_layers=2, dim=HIDDEN, n_heads=HEADS, hidden_dim=FFN, id2label=dict(enumerate(["negative", "neutral", "positive"])),
)  # fmt: skip
record_classifier(
    "tagger", hf.XLMRobertaForSequenceClassification, byte_pieces(),
    **SIZES, max_position_embeddings=130, type_vocab_size=1, problem_type="multi_label_classification",
)  # fmt: skip

for path in FOLDER.rglob("*.json"):
    write(path, json.loads(path.read_text()))
