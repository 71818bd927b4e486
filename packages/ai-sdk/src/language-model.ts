import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3GenerateResult,
  LanguageModelV3StreamPart,
  LanguageModelV3StreamResult,
  SharedV3Warning,
} from "@ai-sdk/provider";
import { refuseIf } from "@offramp/base";
import {
  type GenerationOptions,
  type GeneratorOptions,
  loadGenerator,
  type TextGenerator,
} from "@offramp/text-generation";
import { optionsOf, warningsOf } from "./call-options.js";
import { completionPromptOf, messagesOf } from "./messages.js";
import { Blocks, contentOf, type Events, endingOf } from "./replies.js";
import { sharedModel } from "./shared-models.js";

export type LanguageModelOptions = Omit<GeneratorOptions, "signal"> & {
  /** Whether the prompt goes through the chat template, or is text to continue. Default: `chat` if the model has one. */
  readonly format?: "chat" | "completion" | undefined;
};

async function* complete(generator: TextGenerator, prompt: string, options: GenerationOptions): Events {
  const stream = generator.stream(prompt, options);
  let next = await stream.next();
  for (; !next.done; next = await stream.next()) if (next.value.text) yield { type: "text", text: next.value.text };
  const { text, finishReason } = next.value;
  return { text, finishReason, reasoning: "", reasoningTokens: 0, toolCalls: [], generation: next.value };
}

export class LanguageModel implements LanguageModelV3 {
  readonly specificationVersion: "v3" = "v3";
  readonly provider: string = "offramp";
  readonly supportedUrls: Record<string, RegExp[]> = {};
  readonly #format: LanguageModelOptions["format"];
  readonly #options: GeneratorOptions;

  constructor(
    readonly modelId: string,
    { format, ...options }: LanguageModelOptions = {},
  ) {
    refuseIf(![undefined, "chat", "completion"].includes(format), "`format` must be chat or completion.");
    this.#format = format;
    this.#options = options;
  }

  /** The generator that the calls share: to load it ahead of the first one, or for what the SDK has no call for. */
  load(signal?: AbortSignal): Promise<TextGenerator> {
    const load = (): Promise<TextGenerator> => loadGenerator(this.modelId, this.#options);
    return sharedModel(["generator", this.modelId, this.#options], load, signal);
  }

  async #start(
    call: LanguageModelV3CallOptions,
    signal: AbortSignal | undefined,
  ): Promise<{ events: Events; warnings: SharedV3Warning[] }> {
    const generator = await this.load(signal);
    const isChat = this.#format ? this.#format === "chat" : generator.hasChatTemplate;
    const options = { ...optionsOf(call, isChat), signal };
    const events = isChat
      ? generator.streamChat(messagesOf(call.prompt), options)
      : complete(generator, completionPromptOf(call.prompt), options);
    return { events, warnings: warningsOf(call, isChat) };
  }

  async doGenerate(call: LanguageModelV3CallOptions): Promise<LanguageModelV3GenerateResult> {
    const { events, warnings } = await this.#start(call, call.abortSignal);
    let next = await events.next();
    while (!next.done) next = await events.next();
    return { content: contentOf(next.value), ...endingOf(next.value), warnings };
  }

  async doStream(call: LanguageModelV3CallOptions): Promise<LanguageModelV3StreamResult> {
    // Only a signal stops a request that is waiting for its next token.
    const cancelled = new AbortController();
    const signal = AbortSignal.any([cancelled.signal, call.abortSignal ?? []].flat());
    const { events, warnings } = await this.#start(call, signal);
    // A refused request fails here, as an HTTP provider's does, and not inside its stream.
    let first: Awaited<ReturnType<Events["next"]>> | undefined = await events.next();
    const blocks = new Blocks();
    const stream = new ReadableStream<LanguageModelV3StreamPart>({
      start: (controller) => controller.enqueue({ type: "stream-start", warnings }),
      async pull(controller): Promise<void> {
        let parts: LanguageModelV3StreamPart[];
        let isLast = true;
        try {
          const { done, value } = first ?? (await events.next());
          [first, isLast] = [undefined, done === true];
          parts = done ? [...blocks.close(), { type: "finish", ...endingOf(value) }] : blocks.partsOf(value);
          if (!done && call.includeRawChunks) parts.unshift({ type: "raw", rawValue: value });
        } catch (error) {
          if (signal.aborted) throw error;
          parts = [...blocks.close(), { type: "error", error }];
        }
        for (const part of parts) controller.enqueue(part);
        if (isLast) controller.close();
      },
      cancel: (reason) => cancelled.abort(reason),
    });
    return { stream };
  }
}
