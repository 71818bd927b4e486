"""Writes packages/models/test/bert/fixtures/: a tiny BERT, and what transformers computes for a padded batch."""

import json
import shutil
from pathlib import Path

import torch
from tiny_models import FFN, HEADS, HIDDEN, LAYERS, randomise
from transformers import BertConfig, BertForPreTraining

FOLDER = Path(__file__).parents[2] / "packages/models/test/bert/fixtures"
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcdefghijkl", "##s", "."]
# The first is "a [MASK] c [MASK] ." as a prompt.
IDS = [[2, 5, 4, 7, 4, 18, 3, 0, 0], [2, 8, 4, 3, 9, 17, 4, 12, 3]]
SEGMENTS = [[0] * 9, [0] * 4 + [1] * 5]
TARGETS = [[-1, -1, 6, -1, 8, -1, -1, -1, -1], [-1, -1, 11, -1, 9, -1, 15, -1, -1]]
SWAPPED = [0, 1]


def save(model, name):
    model.save_pretrained(FOLDER / name)
    (FOLDER / name / "vocab.txt").write_text("\n".join(WORDS) + "\n")


torch.manual_seed(0)
config = BertConfig(
    vocab_size=len(WORDS), num_hidden_layers=LAYERS, hidden_size=HIDDEN, num_attention_heads=HEADS,
    intermediate_size=FFN, max_position_embeddings=9, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0,
    pad_token_id=None,
)  # fmt: skip
model = BertForPreTraining(config)
randomise(model)
shutil.rmtree(FOLDER, ignore_errors=True)
save(model, "model")

ids, targets = torch.tensor(IDS), torch.tensor(TARGETS)
output = model(
    ids, attention_mask=ids != 0, token_type_ids=torch.tensor(SEGMENTS), output_hidden_states=True,
    labels=targets.masked_fill(targets < 0, -100), next_sentence_label=torch.tensor(SWAPPED),
)  # fmt: skip
output.loss.backward()
expected = {
    "ids": IDS, "segments": SEGMENTS, "targets": TARGETS, "swapped": SWAPPED,
    # [layer - 1, target, word]: the model's own head, read after each layer.
    "logprobs": [model.cls.predictions(state)[targets >= 0].log_softmax(-1).tolist() for state in output.hidden_states[1:]],
}  # fmt: skip
(FOLDER / "expected.json").write_text(json.dumps(json.loads(json.dumps(expected), parse_float=lambda text: round(float(text), 6))) + "\n")

# As a model, so that the reader under test gives each gradient its parameter's name and layout.
for parameter in model.parameters():
    parameter.data = parameter.grad
save(model, "gradients")
