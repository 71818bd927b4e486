"""llama.cpp's speculative decoding, for `pnpm bench exits`.

Its drafting is part of llama-server, which llama-cpp-python does not build. So this follows the rules of the server's
`ngram-simple` and `draft-simple` over the C interface, and times only `llama_decode`.

It is given the reply to write, in place of sampling one, so that every entrant drafts for the same text. As in the
server, a draft stands if it is the reply's next token. A text is a string with a character for each id.
"""

import itertools
import time

import llama_cpp
import numpy as np

MOST_DRAFTS = 15
DRAFT_TOP_K = 10
LOOKUPS = [{"sizeN": n, "sizeM": m} for n in (1, 2, 3, 4, 5, 6, 8, 12) for m in (1, 2, 3, 4, 5, 7, 11, 15) if m >= n]
DRAFTINGS = [{"nMax": n, "pMin": p} for n in (1, 2, 3, 4, 5, 7, 11, 15) for p in (0, 0.3, 0.5, 0.6, 0.75, 0.9)]


def text_of(ids):
    return "".join(map(chr, ids))


def likeliest(logits):
    """The draft, and its probability among the best few."""
    best = np.partition(logits, -DRAFT_TOP_K)[-DRAFT_TOP_K:]
    return chr(logits.argmax()), float(1 / np.exp(best - best.max()).sum())


class Reader:
    """A model with one text in its cache, and the time that it has taken."""

    text, seconds = "", 0.0

    def move_to(self, text, outputs):
        """Gives how much of the cache it keeps."""
        kept = min(len(self.text), len(text) - outputs)
        while not text.startswith(self.text[:kept]):
            kept -= 1
        self.text = text
        return kept


class Running(Reader):
    def __init__(self, context):
        self.context = context
        self.vocab_size = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(llama_cpp.llama_get_model(context)))

    def read(self, text, outputs=1):
        """Gives the logits after each of the last `outputs` tokens, which the next call overwrites."""
        kept = self.move_to(text, outputs)
        llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(self.context), 0, kept, -1)
        batch = llama_cpp.llama_batch_init(len(text) - kept, 0, 1)
        batch.n_tokens = len(text) - kept
        for row, at in enumerate(range(kept, len(text))):
            batch.token[row], batch.pos[row], batch.logits[row] = ord(text[at]), at, at >= len(text) - outputs
            batch.n_seq_id[row], batch.seq_id[row][0] = 1, 0
        start = time.perf_counter()
        status = llama_cpp.llama_decode(self.context, batch)
        self.seconds += time.perf_counter() - start
        llama_cpp.llama_batch_free(batch)
        if status:
            raise RuntimeError(f"llama_decode returned {status}.")
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits(self.context), (outputs, self.vocab_size))

    def guess(self, text):
        return likeliest(self.read(text)[0])

    def row_costs(self, prompt):
        """The seconds of a pass, by its rows. The quicker of two counts."""
        self.read(prompt)

        def cost(rows):
            self.seconds = 0
            self.read(prompt + prompt[:rows], rows)
            return self.seconds

        return np.minimum(*([cost(rows) for rows in range(1, MOST_DRAFTS + 2)] for _ in range(2))).tolist()


class Modelled(Reader):
    """Stands in for a model while settings are compared. `guesses` are those after each token of the true text."""

    def __init__(self, costs, guesses=()):
        self.costs, self.guesses = costs, guesses

    def read(self, text, outputs=1):
        rows = len(text) - self.move_to(text, outputs)
        self.seconds += self.costs[rows - 1] if rows <= len(self.costs) else self.costs[-1] * rows / len(self.costs)
        return ()

    def guess(self, text):
        self.read(text)
        return self.guesses[len(text) - 1]


def look_up(text, sizeN, sizeM):
    """What followed the last `sizeN` tokens when they last occurred, unless that is shorter than they are."""
    found = text.rfind(text[-sizeN:], 1, len(text) - 2)
    copied = text[found + sizeN : -1][:sizeM] if found > 0 else ""
    return copied if len(copied) >= sizeN else ""


def draft(drafter, text, most, pMin):
    drafts = ""
    while len(drafts) < most:
        token, probability = drafter.guess(text + drafts)
        if probability < pMin:
            break
        drafts += token
    return drafts


def write(prompt, ids, model, drafter=None, sizeN=0, sizeM=0, nMax=0, pMin=0):
    """The draft model is asked only when there is nothing to copy."""
    whole, readers = text_of(prompt + ids), [model, drafter] if drafter else [model]
    for reader in readers:
        reader.read(whole[: len(prompt)])
    prefill = sum(reader.seconds for reader in readers)
    known, passes, agreeing = len(prompt) + 1, 0, 0
    while known < len(whole):
        text, room = whole[:known], len(whole) - known - 1
        drafts = (look_up(text, sizeN, sizeM)[:room] if sizeN else "") or draft(drafter, text, min(nMax, room), pMin)
        logits = model.read(text + drafts, 1 + len(drafts))
        right = next((at for at, token in enumerate(drafts) if token != whole[known + at]), len(drafts))
        agreeing += sum(chr(row.argmax()) == whole[known + at] for at, row in enumerate(logits[: right + 1]))
        known, passes = known + right + 1, passes + 1
    decode = sum(reader.seconds for reader in readers) - prefill
    return {"tokens": len(ids) - 1, "passes": passes, "agreeing": agreeing, "prefillSeconds": prefill, "decodeSeconds": decode}


def handlers(context_of):
    """`context_of(settings, file)` gives a context of the model or, with a file, of a draft model."""

    def reply(prompt, ids, settings, drafts=None):
        rules = dict(drafts or {})
        file = rules.pop("file", None)
        return write(prompt, ids, Running(context_of(settings)), file and Running(context_of(settings, file)), **rules)

    def choose(sample, draftFiles, settings):
        """The best settings for each kind of drafts: replaying the sample at measured costs lets it try hundreds."""
        first = text_of(sample[0]["prompt"])
        costs, small = Running(context_of(settings)).row_costs(first), {}
        for file in draftFiles:
            drafter = Running(context_of(settings, file))
            texts = [text_of(one["prompt"] + one["ids"]) for one in sample]
            small[file] = drafter.row_costs(first), [list(map(likeliest, drafter.read(text, len(text)))) for text in texts]

        def seconds_of(drafts):
            rules = dict(drafts)
            own = small.get(rules.pop("file", None))
            drafters = [Modelled(own[0], guesses) for guesses in own[1]] if own else itertools.repeat(None)
            return sum(write(**one, model=Modelled(costs), drafter=by, **rules)["decodeSeconds"] for one, by in zip(sample, drafters))

        chosen = {"n-grams": min(LOOKUPS, key=seconds_of)}
        if draftFiles:
            chosen["draft model"] = min(({**one, "file": file} for file in draftFiles for one in DRAFTINGS), key=seconds_of)
            chosen["both"] = min(({**one, **chosen["draft model"]} for one in LOOKUPS), key=seconds_of)
        return chosen

    return {"reply": reply, "choose": choose}
