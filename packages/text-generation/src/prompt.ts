import { InputError } from "@offramp/kernels";
import type { ChatMessage, Tokenizer } from "@offramp/tokenizer";

/** Text to continue, token ids, or a conversation to answer. */
export type Prompt = string | readonly number[] | readonly ChatMessage[];

const isChatMessage = (value: unknown): boolean =>
  typeof (value as ChatMessage | null)?.role === "string" && typeof (value as ChatMessage).content === "string";

/** An empty prompt starts a new document. */
export function encodePrompt(
  tokenizer: Tokenizer,
  prompt: Prompt,
  variables: Readonly<Record<string, unknown>> | undefined,
): number[] {
  const ids = idsOf(tokenizer, prompt, variables);
  if (ids.length > 0) return ids;
  const documentStart = tokenizer.beginOfTextId ?? tokenizer.endOfTextId;
  if (documentStart === undefined) throw new InputError("The prompt is empty, and this model has no start token.");
  return [documentStart];
}

function idsOf(
  tokenizer: Tokenizer,
  prompt: Prompt,
  variables: Readonly<Record<string, unknown>> | undefined,
): number[] {
  if (typeof prompt === "string") return tokenizer.encode(prompt);
  const items: unknown[] | undefined = Array.isArray(prompt) ? [...prompt] : undefined;
  if (items?.every((item) => typeof item === "number")) {
    const bad = items.find((id) => !Number.isInteger(id) || id < 0 || id >= tokenizer.vocabSize);
    if (bad === undefined) return items;
    throw new InputError(`The prompt holds ${bad}, but token ids are whole numbers below ${tokenizer.vocabSize}.`);
  }
  if (items?.every(isChatMessage)) return tokenizer.encodeChat(items as ChatMessage[], variables && { variables });
  throw new InputError("The prompt must be a string, a list of token ids, or a list of { role, content } strings.");
}
