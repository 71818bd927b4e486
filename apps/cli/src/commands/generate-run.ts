import { refuseIf } from "@offramp/base";
import { readPrompts } from "@offramp/data";
import { type Context, printable } from "@offramp/terminal";
import {
  type Generation,
  type GenerationOptions,
  generationSettings,
  generatorOptionsIn,
  loadGenerator,
  type TextGenerator,
} from "@offramp/text-generation";
import { z } from "zod";
import type { GenerateConfig } from "./generate-settings.js";
import { coloured, describeSpeed, type Piece } from "./generation-text.js";

/**
 * Runs up to `window` prompts at once, and gives their results in order. `onText` hears the text of the one whose
 * result is next, as it is written.
 */
async function* generateInOrder(
  generator: TextGenerator,
  prompts: readonly { readonly ids: number[]; readonly echo: string }[],
  request: GenerationOptions,
  window: number,
  onText: (piece: Piece) => void,
): AsyncGenerator<Generation> {
  const open: { unshown: Piece[]; result: Promise<Generation> }[] = [];
  for (let started = 0; started < prompts.length || open.length > 0; open.shift()) {
    for (const { ids, echo } of prompts.slice(started, started + window - open.length)) {
      const reply = {
        unshown: [{ text: echo }] as Piece[],
        result: generator.generate(ids, request, (token) => {
          if (open[0] === reply) onText(token);
          else reply.unshown.push(token);
        }),
      };
      // A failure is reported when its turn comes.
      reply.result.catch(() => {});
      open.push(reply);
      started++;
    }
    const { unshown, result } = open[0] as (typeof open)[number];
    for (const piece of unshown) onText(piece);
    yield await result;
  }
}

/** A model that fills masks gives back the whole text, unless the only one is at the end. */
function continuedPart(prompt: string): string {
  const text = prompt.replace(/\s*\[gMASK\]$/, "");
  return /\[[sg]?MASK\]/.test(text) ? "" : text;
}

export async function runGenerate(config: GenerateConfig, { stdout, hooks, progress }: Context): Promise<void> {
  const { prompt, prompts: file, chat, system, json } = config;
  refuseIf(prompt !== undefined && file !== undefined, "Give --prompt TEXT or --prompts FILE, not both.");
  refuseIf(chat && (prompt ?? file) === undefined, "--chat needs --prompt TEXT or --prompts FILE.");
  refuseIf(!chat && system !== undefined, "--system needs --chat.");
  const request = z.object(generationSettings).parse(config);
  const texts = file === undefined ? [{ text: prompt ?? "", line: 0 }] : await readPrompts(file, config.encoding);
  const exits = config.mode === "full" ? [] : config.exits;
  const generator = await loadGenerator(config.model, { ...generatorOptionsIn(config), ...hooks, exits });
  let isMidLine = false;
  const show = ({ text, source }: Piece): void => {
    if (json || text === "") return;
    stdout.write(stdout.isTTY ? coloured({ text: printable(text), source }) : text);
    isMidLine = !text.endsWith("\n");
  };
  try {
    // An error in the options belongs to no line.
    const { mode } = await generator.check(request);
    if (config.threshold !== undefined && !config.mode && mode !== "early-exit")
      progress.log("--threshold has no effect, as the model has no exit that can emit.");
    // All before any output, so that a bad line cannot leave half of the results written.
    const prompts: { ids: number[]; echo: string }[] = [];
    const opening = system === undefined ? [] : [{ role: "system", content: system }];
    for (const { text, line } of texts) {
      const ids = await generator
        .encode(chat ? [...opening, { role: "user", content: text }] : text, request)
        .catch((error: Error) => {
          throw file ? Object.assign(error, { message: `${file}, line ${line}: ${error.message}` }) : error;
        });
      prompts.push({ ids, echo: chat ? "" : generator.fills ? continuedPart(text) : text });
    }
    progress.log(`Generating with ${generator.weightType} weights, with the ${generator.device}.`);
    for await (const result of generateInOrder(generator, prompts, request, 4 * config.maxSequences, show)) {
      if (json) stdout.write(`${JSON.stringify(result)}\n`);
      show({ text: "\n" });
      if (result.finishReason === "length" && result.promptTokens + result.tokens.length > generator.contextLength) {
        progress.log(`Stopped at the end of the context of ${generator.contextLength} tokens.`);
      }
      if (!json) progress.log(describeSpeed(result));
    }
  } finally {
    await generator.dispose();
    // So that an error's message starts its own line.
    if (isMidLine) show({ text: "\n" });
  }
}
