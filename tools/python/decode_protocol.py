"""What the Python peers of `pnpm bench decode` share. src/bench/decode/protocol.ts describes the messages."""

import json
import sys
import time


def timed(forward, ids):
    """Only the forward pass is timed, and not the choice of a token."""
    start = time.perf_counter()
    logits = forward(ids)
    return time.perf_counter() - start, int(logits.argmax())


def serve(device, start_sequence, **other_handlers):
    """`start_sequence(settings)` gives a function that adds ids to an empty cache and returns the last one's logits."""

    def prefill(ids, settings):
        seconds, token = timed(start_sequence(settings), ids)
        return {"seconds": seconds, "topToken": token}

    def decode(ids, tokens, settings):
        forward = start_sequence(settings)
        _, token = timed(forward, ids)
        total = 0
        for _ in range(tokens):
            seconds, token = timed(forward, [token])
            total += seconds
        return {"seconds": total}

    handlers = {"prefill": prefill, "decode": decode, **other_handlers}
    print(json.dumps({"device": device}), flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps(handlers[request.pop("kind")](**request)), flush=True)
