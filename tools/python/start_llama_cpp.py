"""llama.cpp in `pnpm bench start`: prints its prompt and then its reply, as `offramp generate` does.

The arguments are the GGUF file, the thread count, the prompt and the number of tokens. The seconds that it takes Python
to start and to import the bindings are no part of llama.cpp, so the prompt comes once those are over.
"""

import sys

from llama_cpp import Llama

path, threads, prompt, tokens = sys.argv[1], int(sys.argv[2]), sys.argv[3], int(sys.argv[4])
print(prompt, end="", flush=True)
model = Llama(path, n_threads=threads, n_threads_batch=threads, verbose=False)
for _, token in zip(range(tokens), model.generate(model.tokenize(prompt.encode()), temp=0)):
    print(token, end=" ", flush=True)
