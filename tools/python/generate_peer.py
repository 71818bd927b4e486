"""transformers' `generate`, as it comes, for `pnpm check-gpu`.

Takes a JSON spec as its argument: `folder`, `device`, `threads` and `weightType`. Its first line says what it is, or what
is `missing`. For each line of `ids` and `tokens` on standard input, it then writes that many greedily, and times it.
"""

import json
import sys
import time

try:
    import transformers
except ImportError as error:
    print(json.dumps({"missing": f'{sys.executable} cannot import it ({error}). Run "pip install transformers"'}))
    sys.exit()
import torch

spec = json.loads(sys.argv[1])
torch.set_num_threads(spec["threads"])
transformers.utils.logging.disable_progress_bar()
dtype = {"fp32": torch.float32, "bf16": torch.bfloat16}[spec["weightType"]]
model = transformers.AutoModelForCausalLM.from_pretrained(spec["folder"], dtype=dtype, attn_implementation="sdpa")
model.to(spec["device"])
# With no end token, it writes as many as it is asked for, and has none to look for.
model.generation_config.eos_token_id = None
print(json.dumps({"detail": f"transformers {transformers.__version__}"}), flush=True)

for line in sys.stdin:
    request = json.loads(line)
    start = time.perf_counter()
    prompt = torch.tensor([request["ids"]], device=spec["device"])
    with torch.inference_mode():
        written = model.generate(
            prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=request["tokens"], do_sample=False
        )
    ids = written[0, prompt.shape[1] :].tolist()
    print(json.dumps({"seconds": time.perf_counter() - start, "ids": ids}), flush=True)
