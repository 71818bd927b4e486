"""What the Python peers of `pnpm bench decode` and `quality` share. src/bench/decode/protocol.ts describes the messages."""

import json
import sys
import time


def timed(forward, ids):
    """Only the forward pass is timed, and not the choice of a token."""
    start = time.perf_counter()
    logits = forward(ids)
    return time.perf_counter() - start, int(logits.argmax())


def serve(describe, start_sequence, all_logits, **other_handlers):
    """`start_sequence(settings)` gives a function that adds ids to an empty cache and returns the last one's logits."""

    def prefill(ids, settings=None):
        seconds, token = timed(start_sequence(settings), ids)
        return {"seconds": seconds, "topToken": token}

    def decode(ids, tokens, settings=None):
        forward = start_sequence(settings)
        _, first = timed(forward, ids)
        total, token = 0, first
        for _ in range(tokens):
            seconds, token = timed(forward, [token])
            total += seconds
        return {"seconds": total, "topToken": first}

    def logits(ids, path):
        all_logits(ids).tofile(path)
        return {}

    handlers = {"prefill": prefill, "decode": decode, "logits": logits, "describe": describe, **other_handlers}
    print("{}", flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps(handlers[request.pop("kind")](**request)), flush=True)
