// The AI SDK's prompt, as the messages or the text that a generator takes.
import {
  type LanguageModelV3Message,
  type LanguageModelV3Prompt,
  type LanguageModelV3ToolResultPart,
  UnsupportedFunctionalityError,
} from "@ai-sdk/provider";
import { refuseIf } from "@offramp/base";
import type { ConversationMessage } from "@offramp/text-generation";

type Part = Exclude<LanguageModelV3Message["content"], string>[number];

function refusePart({ type }: { readonly type: string }): never {
  throw new UnsupportedFunctionalityError({
    functionality: `${type} parts`,
    message: `Offramp's models read only text, and the prompt has a part of the type ${type}. Remove it, or give its text.`,
  });
}

const textOf = (part: { readonly type: string; readonly text?: string }): string =>
  part.type === "text" ? (part.text as string) : refusePart(part);

function resultOf({ output }: LanguageModelV3ToolResultPart): string {
  switch (output.type) {
    case "text":
    case "error-text":
      return output.value;
    case "json":
    case "error-json":
      return JSON.stringify(output.value);
    case "execution-denied":
      return output.reason ?? "The user did not allow this call.";
    case "content":
      return output.value.map(textOf).join("\n");
  }
}

/** Results that another provider's own tools gave stand in its message, and here follow it. */
function resultsIn(parts: readonly Part[]): ConversationMessage[] {
  return parts
    .filter((part) => part.type === "tool-result")
    .map((part) => ({ role: "tool", tool_call_id: part.toolCallId, name: part.toolName, content: resultOf(part) }));
}

function assistantMessageOf(parts: readonly Part[]): ConversationMessage {
  const joined = (type: "text" | "reasoning"): string =>
    parts.map((part) => (part.type === type ? part.text : "")).join("");
  for (const part of parts) if (part.type === "file") refusePart(part);
  const calls = parts
    .filter((part) => part.type === "tool-call")
    .map(({ toolCallId, toolName, input }) => ({
      id: toolCallId,
      // The input of a call that could not be parsed is its text.
      function: { name: toolName, arguments: input as object | string },
    }));
  return {
    role: "assistant",
    content: joined("text"),
    reasoning_content: joined("reasoning") || null,
    tool_calls: calls,
  };
}

export function messagesOf(prompt: LanguageModelV3Prompt): ConversationMessage[] {
  return prompt.flatMap(({ role, content }) => {
    if (role === "system") return [{ role, content }];
    if (role === "user") return [{ role, content: content.map(textOf).join("\n") }];
    return role === "tool" ? resultsIn(content) : [assistantMessageOf(content), ...resultsIn(content)];
  });
}

/** The text that a model is to continue, with no chat template. */
export function completionPromptOf(prompt: LanguageModelV3Prompt): string {
  const messages = messagesOf(prompt);
  refuseIf(
    messages.length !== 1 || messages[0]?.role !== "user",
    "Without a chat template, a model only continues text. Give one prompt and no system or other messages, or use an instruction-tuned model with `format` chat.",
  );
  return messages[0]?.content as string;
}
