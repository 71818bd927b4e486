import type { ReadStream } from "node:tty";
import { refuseIf } from "@offramp/base";
import { encodingNamed } from "@offramp/data/settings";
import { backendSettings, weightTypeSetting } from "@offramp/kernels/settings";
import { modelSourceSettings } from "@offramp/models/settings";
import {
  BACKEND_FLAGS,
  type Command,
  DECODING_FLAGS,
  defineCommand,
  MODEL_PARALLEL_FLAGS,
  MODEL_SOURCE_FLAGS,
} from "@offramp/terminal";
import { engineSettings, generationSettings } from "@offramp/text-generation/settings";
import { z } from "zod";
import { checkOptions, ONE_USER, SAMPLING_FLAGS, unusedGenerationKeys } from "../generation-flags.js";
import { COMMON_FLAGS } from "../unused-settings.js";
import { Conversation } from "./conversation.js";
import { pipedInput } from "./input.js";
import { Keyboard } from "./keyboard.js";
import { Session } from "./session.js";

const { maxSequences: _, prefixCacheTokens, ...engineSizes } = engineSettings;

export const chatCommand: Command = defineCommand({
  name: "chat",
  summary: "Talk with a model in the terminal",
  examples: [
    'offramp chat HuggingFaceTB/SmolLM2-135M-Instruct --system "Answer briefly."',
    "offramp chat HuggingFaceTB/SmolLM2-135M-Instruct --json < questions.txt",
  ],
  argument: { name: "MODEL", key: "model" },
  schema: z.strictObject({
    ...modelSourceSettings,
    system: z.string().optional().describe("A system message to put first"),
    thinking: z
      .boolean()
      .optional()
      .describe("Thinking before a reply, if the model's chat template has a switch for it"),
    encoding: z
      .string()
      .refine(encodingNamed, "give a name such as windows-1252 or utf-16le")
      .optional()
      .describe("The encoding of piped input, which has a message on each line. Default: UTF-8"),
    stats: z.boolean().default(false).describe("Show each reply's tokens and speed"),
    ...generationSettings,
    maxTokens: generationSettings.maxTokens.describe(
      "Most tokens in a reply. Default: the model's, or the rest of the context",
    ),
    weightType: weightTypeSetting,
    ...engineSizes,
    prefixCacheTokens: prefixCacheTokens
      .unwrap()
      .default(131_072)
      .describe("Tokens of the conversation that are kept between turns, so that they are read only once"),
    ...backendSettings,
    json: z.boolean().default(false).describe("Print each reply as a line of JSON"),
  }),
  flags: {
    Conversation: {
      "--system TEXT": "system",
      "--no-thinking": "thinking",
      "--encoding NAME": "encoding",
      "--stats": "stats",
      ...MODEL_SOURCE_FLAGS,
    },
    Sampling: SAMPLING_FLAGS,
    Decoding: DECODING_FLAGS,
    Parallel: MODEL_PARALLEL_FLAGS,
    General: { ...BACKEND_FLAGS, ...COMMON_FLAGS },
  },
  unused: unusedGenerationKeys,
  async run(config, context) {
    const { system, thinking, json, stats } = config;
    const { generatorOptionsIn, loadGenerator } = await import("@offramp/text-generation");
    const request = { ...z.object(generationSettings).parse(config), ...ONE_USER };
    if (thinking !== undefined) request.chatVariables = { ...request.chatVariables, enable_thinking: thinking };
    const exits = config.mode === "full" ? [] : config.exits;
    const engine = { ...generatorOptionsIn(config), ...context.hooks, exits, maxSequences: 1 };
    const generator = await loadGenerator(config.model, engine);
    try {
      refuseIf(
        !generator.hasChatTemplate,
        "This model has no chat template. Use an instruct model, or offramp generate.",
      );
      await checkOptions(generator, request, context.progress);
      // Before anything is typed, this finds a system message that is too long, or that the template refuses.
      const opening = system ? [{ role: "system", content: system }] : [];
      await generator.prepareChat([...opening, { role: "user", content: "Hi" }], request);
      const isTerminal = process.stdin.isTTY && context.stderr.isTTY;
      context.progress.log(`Chatting with ${generator.weightType} weights, with the ${generator.device}.`);
      if (isTerminal) context.progress.log("/help lists the commands. Ctrl-C stops a reply, and Ctrl-D leaves.\n");
      const input = isTerminal
        ? new Keyboard(process.stdin as ReadStream, context.stderr as NodeJS.WriteStream)
        : pipedInput(process.stdin, config.encoding);
      const options = { json, stats, contextLength: generator.contextLength };
      await new Session(new Conversation(generator, request, system), input, context, options)
        .run()
        .finally(input.close);
    } finally {
      await generator.dispose();
    }
  },
});
