import type { Generation } from "../results.js";

/** Gives the value of JSON that matches a schema. */
export type Parse<Value = unknown> = (json: string) => Promise<Value>;

/** A message in the shape of OpenAI's chats. A tool's result is `{ role: "tool", tool_call_id, content }`. */
export interface ConversationMessage {
  readonly role: string;
  readonly content?: string | readonly { readonly type?: string; readonly text?: string }[] | null;
  readonly name?: string | null;
  readonly reasoning_content?: string | null;
  readonly tool_calls?:
    | readonly {
        readonly id?: string | null;
        readonly type?: "function";
        readonly function: { readonly name: string; readonly arguments?: string | object | null };
      }[]
    | null;
  readonly tool_call_id?: string | null;
}

export interface AssistantMessage {
  readonly role: "assistant";
  readonly content: string;
  readonly reasoning_content?: string;
  readonly tool_calls?: {
    readonly id: string;
    readonly type: "function";
    readonly function: { readonly name: string; readonly arguments: string };
  }[];
}

export interface ToolCall {
  readonly id: string;
  readonly name: string;
  /** They match the tool's `parameters`. */
  readonly arguments: Record<string, unknown>;
  /** The arguments as the model wrote them. */
  readonly json: string;
}

/** A reply is its reasoning, then its text, and then its calls, one after another. No event has an empty text. */
export type ChatEvent =
  | { readonly type: "reasoning"; readonly text: string }
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "tool-call-start"; readonly index: number; readonly id: string; readonly name: string }
  | { readonly type: "tool-call-arguments"; readonly index: number; readonly id: string; readonly text: string }
  /** The call is whole. One that is cut short never gets this event. */
  | { readonly type: "tool-call"; readonly index: number; readonly call: ToolCall };

export interface ChatReply<Value = unknown> {
  /** Without the thinking and the calls. Of a message that is continued, only what is new. */
  readonly text: string;
  readonly reasoning: string;
  /** The tokens of the thinking, with its tags. */
  readonly reasoningTokens: number;
  /** Only those that are whole. */
  readonly toolCalls: readonly ToolCall[];
  /** It is `length` whenever a call or a value was cut short. */
  readonly finishReason: "stop" | "length" | "tool-calls";
  /** With `schema`, if the reply is a whole value. */
  readonly value?: Value;
  /** To add to the conversation. */
  readonly message: AssistantMessage;
  /** All that the model wrote, token by token. */
  readonly generation: Generation;
}
