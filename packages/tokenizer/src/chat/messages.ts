// Messages as clients and data sets write them, made into the one form that chat templates expect.

import { InputError, isRecord } from "@offramp/base";

export interface ChatMessage {
  role: string;
  content: string;
}

export type JsonRecord = Readonly<Record<string, unknown>>;

/** Any other fields go to the template too. */
export interface Message extends ChatMessage, JsonRecord {
  readonly tool_calls?: readonly unknown[];
}

/** The roles that templates know, and the other names that each goes by. */
const ROLES: Readonly<Record<string, readonly string[]>> = {
  system: ["developer"],
  user: ["human", "prompter"],
  assistant: ["gpt", "chatgpt", "model", "ai", "bot", "chatbot"],
  tool: ["function", "observation", "function_response", "ipython"],
};

export const CHAT_ROLES: readonly string[] = Object.keys(ROLES);
const TEXT_PARTS: readonly unknown[] = [undefined, "text", "input_text", "output_text", "refusal"];
/** OpenAI's, Llama's, LangChain's and Anthropic's names for what a tool is called with. */
const ARGUMENT_KEYS: readonly string[] = ["arguments", "parameters", "args", "input"];
const EXAMPLE = '{"role": "user", "content": "Hello"}';

/** A role that is not known stays as it is, since a template may have roles of its own. */
export function roleOf(given: string): string {
  const name = given.trim().toLowerCase();
  return CHAT_ROLES.find((role) => role === name || ROLES[role]?.includes(name)) ?? given;
}

function textOfPart(part: unknown, number: number): string {
  if (typeof part === "string") return part;
  const { type, text, refusal } = isRecord(part) ? part : ({} as JsonRecord);
  const found = text ?? refusal;
  if (typeof found === "string" && TEXT_PARTS.includes(type ?? undefined)) return found;
  throw new InputError(
    `Message ${number} has a part that is not text${type ? `, of the type ${JSON.stringify(type)}` : ""}. Remove it.`,
  );
}

/** Text that is not a JSON object, or whose numbers would lose digits, is left for the template to write as it is. */
function parsedArguments(text: string): unknown {
  try {
    const parsed: unknown = JSON.parse(text.trim() || "{}", (_, value: unknown) => {
      if (Number.isInteger(value) && !Number.isSafeInteger(value)) throw new RangeError();
      return value;
    });
    return isRecord(parsed) ? parsed : text;
  } catch {
    return text;
  }
}

/** OpenAI's clients write a call's arguments as JSON text, and templates take an object. */
function callOf(given: unknown): unknown {
  if (!isRecord(given)) return given;
  const { id, type, function: wrapped, ...flat } = given;
  const all = isRecord(wrapped) ? wrapped : flat;
  const key = ARGUMENT_KEYS.find((name) => all[name] != null) ?? "arguments";
  const { [key]: said, ...called } = all;
  const values = typeof said === "string" ? parsedArguments(said) : (said ?? {});
  const kept = key === "arguments" ? all : called;
  return { ...(id != null && { id }), type: type ?? "function", function: { ...kept, arguments: values } };
}

function messageOf(given: unknown, at: number): Message {
  const present = Object.entries(isRecord(given) ? given : {}).filter(([, value]) => value != null);
  const { role: named, content: said, refusal, tool_calls, function_call, ...others } = Object.fromEntries(present);
  const role = typeof named === "string" ? roleOf(named) : undefined;
  const joined = Array.isArray(said) ? said.map((part) => textOfPart(part, at + 1)).join("\n") : said;
  const content = joined || refusal || (joined ?? (role === "assistant" ? "" : undefined));
  if (role === undefined || typeof content !== "string")
    throw new InputError(`Message ${at + 1} needs a role and a content, both text, as in ${EXAMPLE}.`);
  const calls = [tool_calls ?? [], function_call ?? []].flat().map(callOf);
  return { role, content, ...others, ...(calls.length > 0 && { tool_calls: calls }) };
}

/** Gives roles their usual names, joins a content's text parts, and drops fields that are null. It can be repeated. */
export function chatMessagesOf(given: unknown): Message[] {
  if (Array.isArray(given) && given.length > 0) return given.map(messageOf);
  throw new InputError(`A chat needs a list of at least one message, such as [${EXAMPLE}].`);
}

/** The same messages, with each call's function changed. */
export function mapCalls(message: Message, change: (called: JsonRecord, at: number) => JsonRecord): Message {
  const calls = message.tool_calls?.map((call, at) =>
    isRecord(call) ? { ...call, function: change(call.function as JsonRecord, at) } : call,
  );
  return calls ? { ...message, tool_calls: calls } : message;
}
