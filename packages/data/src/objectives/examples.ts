// Prompts with the replies that a model should give, as {"messages"} or {"prompt", "completion"} records.
import { type ChatMessage, InputError, type Tokenizer } from "@offramp/tokenizer/internal";
import { sameName } from "../field-names.js";

/** Only replies count in the loss. */
export interface Example {
  readonly tokens: Int32Array;
  /** For each token, 1 if it is part of a reply or ends one. */
  readonly isReply: Uint8Array;
}

/** Messages from `firstScored` on are learnt, if they are the assistant's. */
export type Exchange =
  | { readonly prompt: string; readonly completion: string }
  | { readonly messages: readonly ChatMessage[]; readonly firstScored: number; readonly variables: ChatVariables };

type ChatVariables = Readonly<Record<string, unknown>>;
type Fields = Readonly<Record<string, unknown>>;

function fieldOf(fields: Fields, name: string): unknown {
  return fields[Object.keys(fields).find((key) => sameName(key, name)) ?? name];
}

export function isExchange(fields: Fields): boolean {
  return (
    fieldOf(fields, "messages") != null ||
    (fieldOf(fields, "prompt") !== undefined && fieldOf(fields, "completion") !== undefined)
  );
}

/** A table's cell holds a list as JSON. */
function listIn(value: unknown): unknown {
  try {
    return typeof value === "string" ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}

function conversationOf(given: unknown, firstScored: number, tools: unknown): Exchange {
  const isMessage = (one: Partial<ChatMessage> | null): boolean =>
    typeof one?.role === "string" && typeof one.content === "string";
  // A turn that only calls tools often has no content.
  const messages = Array.isArray(given)
    ? given.map((one) => (one?.tool_calls ? { ...one, content: one.content ?? "" } : one))
    : undefined;
  if (!messages?.every(isMessage)) {
    throw new InputError(
      'its messages must be a list, each with a role and a content that are text, as in {"role": "user", "content": "Hello"}.',
    );
  }
  if (messages.some(({ role }, at) => role === "assistant" && at >= Math.max(1, firstScored)))
    return { messages, firstScored, variables: tools ? { tools } : {} };
  throw new InputError('it has no reply to learn. Add a message with the role "assistant", after one to answer.');
}

export function exchangeOf(fields: Fields): Exchange {
  const [messages, prompt, completion] = ["messages", "prompt", "completion"].map((name) => fieldOf(fields, name));
  const tools = listIn(fieldOf(fields, "tools"));
  if (messages != null) return conversationOf(listIn(messages), 0, tools);
  if (Array.isArray(prompt) && Array.isArray(completion))
    return conversationOf([...prompt, ...completion], prompt.length, tools);
  if (completion === "") throw new InputError("its completion is empty.");
  if (typeof prompt === "string" && typeof completion === "string") return { prompt, completion };
  throw new InputError(
    'it needs "messages", or a "prompt" and a "completion" that are both text, as other records have.',
  );
}

function commonLength(one: readonly number[], other: readonly number[]): number {
  const differs = one.findIndex((id, at) => id !== other[at]);
  return differs < 0 ? one.length : differs;
}

/** With the tokenizer's opening token, as generation would read it, but text that spells a special token stays text. */
export function encodeOpening(tokenizer: Tokenizer, prompt: string): number[] {
  const ids = [...tokenizer.encode(""), ...tokenizer.encodeDocument(prompt)];
  return ids.length > 0 ? ids : [tokenizer.beginOfTextId ?? (tokenizer.endOfTextId as number)];
}

function completionExample(tokenizer: Tokenizer, prompt: string, completion: string): Example {
  const [opening, joined] = [encodeOpening(tokenizer, prompt), encodeOpening(tokenizer, prompt + completion)];
  // If a token would span the two, the reply must start afresh, as it does when the prompt is all that there is.
  const reply =
    commonLength(opening, joined) === opening.length
      ? joined.slice(opening.length)
      : tokenizer.encodeDocument(completion);
  const tokens = Int32Array.from([...opening, ...reply, tokenizer.endOfTextId as number]);
  return { tokens, isReply: new Uint8Array(tokens.length).fill(1, opening.length) };
}

/** One example, unless the template rewrites earlier turns. Each such turn is then one of its own, as the model would meet it. */
function chatExamples(
  tokenizer: Tokenizer,
  endTokens: ReadonlySet<number>,
  { messages, firstScored, variables }: Extract<Exchange, { messages: unknown }>,
): Example[] {
  const examples: Example[] = [];
  for (const [at, { role }] of messages.entries()) {
    if (role !== "assistant" || at < Math.max(1, firstScored)) continue;
    const all = tokenizer.encodeChat(messages.slice(0, at + 1), { addGenerationPrompt: false, variables });
    const start = Math.max(1, commonLength(tokenizer.encodeChat(messages.slice(0, at), { variables }), all));
    // What follows the turn's end is the template's, and without an end the model would never stop.
    const end = all.findLastIndex((id, place) => place >= start && endTokens.has(id));
    const tokens = end < 0 ? [...all, tokenizer.endOfTextId as number] : all.slice(0, end + 1);
    const isReply = new Uint8Array(tokens.length).fill(1, start);
    const earlier = examples.at(-1);
    if (earlier && commonLength([...earlier.tokens], tokens) === earlier.tokens.length)
      isReply.set((examples.pop() as Example).isReply);
    examples.push({ tokens: Int32Array.from(tokens), isReply });
  }
  return examples;
}

export function examplesOf(tokenizer: Tokenizer, endTokens: ReadonlySet<number>, exchange: Exchange): Example[] {
  if ("prompt" in exchange) return [completionExample(tokenizer, exchange.prompt, exchange.completion)];
  if (tokenizer.hasChatTemplate) return chatExamples(tokenizer, endTokens, exchange);
  throw new InputError(
    'it has messages, but the model has no chat template. Use an instruct model, or {"prompt", "completion"} records.',
  );
}
