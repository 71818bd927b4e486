import {
  BACKEND_FLAGS,
  type Command,
  DECODING_FLAGS,
  defineCommand,
  MODEL_PARALLEL_FLAGS,
  MODEL_SOURCE_FLAGS,
} from "@offramp/terminal";
import { generateSchema } from "./generate-settings.js";
import { COMMON_FLAGS } from "./unused-settings.js";

export const generateCommand: Command = defineCommand({
  name: "generate",
  summary: "Write text with a model",
  examples: [
    'offramp generate openai-community/gpt2 --prompt "The state of the union"',
    'offramp generate HuggingFaceTB/SmolLM2-135M-Instruct --chat --prompt "Why is the sky blue?"',
  ],
  argument: { name: "MODEL", key: "model" },
  schema: generateSchema,
  flags: {
    Input: {
      "--prompt TEXT": "prompt",
      "--prompts FILE": "prompts",
      "--encoding NAME": "encoding",
      "--chat": "chat",
      "--system TEXT": "system",
      ...MODEL_SOURCE_FLAGS,
    },
    Sampling: {
      "--max-tokens N": "maxTokens",
      "--ignore-eos": "ignoreEos",
      "--stop TEXT...": "stop",
      "--temperature T": "temperature",
      "--top-k N": "topK",
      "--top-p P": "topP",
      "--min-p P": "minP",
      "--repetition-penalty X": "repetitionPenalty",
      "--seed N": "seed",
    },
    Decoding: DECODING_FLAGS,
    Parallel: MODEL_PARALLEL_FLAGS,
    General: { ...BACKEND_FLAGS, ...COMMON_FLAGS },
  },
  alternatives: [["prompt", "prompts"]],
  unused: ({ mode, threshold, chat, json }) => [
    {
      when: mode !== undefined && mode !== "speculative",
      keys: ["draftLength", "promptLookup"],
      because: `in --mode ${mode}, which makes no drafts`,
    },
    {
      when: mode ? mode !== "early-exit" : threshold === undefined,
      keys: ["threshold", "maxPending"],
      because: "without --mode early-exit",
    },
    { when: mode === "full", keys: ["exits"], because: "in --mode full" },
    { when: !chat, keys: ["chatVariables"], because: "without --chat" },
    { when: !json, keys: ["topLogprobs", "promptLogprobs"], because: "without --json" },
  ],
  async run(config, context) {
    await (await import("./generate-run.js")).runGenerate(config, context);
  },
});
