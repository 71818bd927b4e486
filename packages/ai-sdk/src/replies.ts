// A generator's reply and events, as the AI SDK's content and stream parts.
import type { LanguageModelV3Content, LanguageModelV3StreamPart, LanguageModelV3ToolCall } from "@ai-sdk/provider";
import type { ChatEvent, ChatReply, ToolCall } from "@offramp/text-generation";

export type Reply = Omit<ChatReply, "message">;
export type Events = AsyncGenerator<ChatEvent, Reply>;
type Ending = Omit<Extract<LanguageModelV3StreamPart, { type: "finish" }>, "type">;

const callOf = ({ id, name, json }: ToolCall): LanguageModelV3ToolCall => ({
  type: "tool-call",
  toolCallId: id,
  toolName: name,
  input: json,
});

export function contentOf({ reasoning, text, toolCalls }: Reply): LanguageModelV3Content[] {
  const texts = [
    { type: "reasoning", text: reasoning },
    { type: "text", text },
  ] as const;
  return [...texts.filter((part) => part.text !== ""), ...toolCalls.map(callOf)];
}

export function endingOf({ finishReason, reasoningTokens, generation }: Reply): Ending {
  const { promptTokens, tokens, endToken, stats, decoding } = generation;
  const { reusedTokens } = stats;
  const written = tokens.length + (endToken ? 1 : 0);
  return {
    finishReason: { unified: finishReason, raw: finishReason },
    usage: {
      inputTokens: {
        ...{ total: promptTokens, noCache: promptTokens - reusedTokens },
        ...{ cacheRead: reusedTokens, cacheWrite: undefined },
      },
      outputTokens: { total: written, text: written - reasoningTokens, reasoning: reasoningTokens },
    },
    providerMetadata: { offramp: { mode: decoding.mode, ...stats } },
  };
}

/** The SDK wants each run of text, reasoning or arguments between a start and an end, under one id. */
export class Blocks {
  #open: { readonly kind: "text" | "reasoning" | "tool-input"; readonly id: string } | undefined;
  #count: number = 0;

  /** Ends the open block. A call that was cut short ends so, with no `tool-call` after it. */
  close(): LanguageModelV3StreamPart[] {
    const open = this.#open;
    this.#open = undefined;
    return open ? [{ type: `${open.kind}-end`, id: open.id }] : [];
  }

  partsOf(event: ChatEvent): LanguageModelV3StreamPart[] {
    if (event.type === "tool-call-arguments") return [{ type: "tool-input-delta", id: event.id, delta: event.text }];
    if (event.type === "tool-call") return [...this.close(), callOf(event.call)];
    const parts = this.#open?.kind === event.type ? [] : this.close();
    if (event.type === "tool-call-start") {
      this.#open = { kind: "tool-input", id: event.id };
      return [...parts, { type: "tool-input-start", id: event.id, toolName: event.name }];
    }
    if (!this.#open) {
      this.#open = { kind: event.type, id: String(this.#count++) };
      parts.push({ type: `${event.type}-start`, id: this.#open.id });
    }
    return [...parts, { type: `${event.type}-delta`, id: this.#open.id, delta: event.text }];
  }
}
