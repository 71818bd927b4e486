import { readPrompts } from "@offramp/data";
import { backendSettings } from "@offramp/kernels";
import { modelSourceSettings } from "@offramp/models";
import { BACKEND_FLAGS, type Command, defineCommand, InputError, jsonSetting, printable } from "@offramp/terminal";
import { type Generation, generationSettings, loadGenerator } from "@offramp/text-generation";
import { z } from "zod";
import { COMMON_FLAGS, unusedCacheSetting } from "./unused-settings.js";

function describeSpeed({ tokens, stats }: Generation): string {
  const seconds = stats.prefillSeconds + stats.decodeSeconds;
  return `${tokens.length} tokens${tokens.length > 0 ? `, ${Math.round(tokens.length / seconds)} tokens/s` : ""}`;
}

export const generateCommand: Command = defineCommand({
  name: "generate",
  summary: "Write text with a model",
  examples: ['offramp generate runs/demo --prompt "The state of the union"'],
  argument: { name: "MODEL", key: "model" },
  schema: z.strictObject({
    ...modelSourceSettings,
    prompt: z.string().optional().describe("The text to continue; an empty one starts a new document"),
    prompts: z.string().min(1).optional().describe('A JSON Lines file with a {"prompt": …} on each line'),
    ...generationSettings,
    ...backendSettings,
    ...unusedCacheSetting,
    ...jsonSetting,
  }),
  flags: {
    Input: { "--prompt TEXT": "prompt", "--prompts FILE": "prompts", "--checkpoint WHICH": "checkpoint" },
    Sampling: {
      "--max-tokens N": "maxTokens",
      "--ignore-eos": "ignoreEos",
      "--temperature T": "temperature",
      "--top-k N": "topK",
      "--top-p P": "topP",
      "--seed N": "seed",
    },
    General: { ...BACKEND_FLAGS, ...COMMON_FLAGS },
  },
  alternatives: [["prompt", "prompts"]],
  async run(config, { stdout, stderr }) {
    const {
      model,
      checkpoint,
      prompt,
      prompts: file,
      backend,
      device,
      threads,
      json,
      cacheDir: _,
      ...request
    } = config;
    if ((prompt === undefined) === (file === undefined))
      throw new InputError("Give either --prompt TEXT or --prompts FILE.");
    const prompts = file === undefined ? [{ text: prompt as string, line: 0 }] : await readPrompts(file);
    const onNotice = (message: string): void => void stderr.write(`${printable(message)}\n`);
    const show = (text: string): void => void stdout.write(stdout.isTTY ? printable(text) : text);
    const generator = await loadGenerator(model, { checkpoint, backend, device, threads, onNotice });
    try {
      // Before any output, so that a bad line cannot leave half of the results written.
      for (const { text, line } of prompts)
        generator.checkPrompt(text, file && `The prompt on line ${line} of ${file}`);
      onNotice(`Generating with the ${generator.device}.`);
      for (const { text } of prompts) {
        if (!json) show(text);
        const result = await generator.generate(text, request, json ? undefined : (token) => show(token.text));
        stdout.write(json ? `${JSON.stringify(result)}\n` : "\n");
        if (result.finishReason === "length" && result.tokens.length < request.maxTokens) {
          onNotice(`Stopped at the end of the model's context of ${generator.contextLength} tokens.`);
        }
        if (!json) onNotice(describeSpeed(result));
      }
      return 0;
    } finally {
      await generator.dispose();
    }
  },
});
