import { InputError, isRecord } from "@offramp/base";
import { type ChatMessage, chatMessagesOf, type Tokenizer } from "@offramp/tokenizer";
import { type BlankTokens, framePrompt } from "./blanks.js";
import type { RequestSettings } from "./defaults.js";

/** Text to continue, token ids, or a conversation to answer. */
export type Prompt = string | readonly number[] | readonly ChatMessage[];

/** So few characters take no time to encode, and the error can then give their tokens. */
const ALWAYS_ENCODED = 100_000;

const isChat = (prompt: Prompt): prompt is readonly ChatMessage[] => typeof prompt[0] === "object";

/** Checks what a caller gave, and copies it to plain data that can go to another thread. */
export function plainPrompt(prompt: unknown): Prompt {
  if (typeof prompt === "string") return prompt;
  const items: unknown[] | undefined = Array.isArray(prompt) ? [...prompt] : undefined;
  if (items?.every((item) => typeof item === "number")) return items;
  if (items?.every(isRecord)) return chatMessagesOf(JSON.parse(JSON.stringify(items)));
  throw new InputError("The prompt must be a string, a list of token ids, or a list of { role, content } messages.");
}

const longestTokens: WeakMap<Tokenizer, number> = new WeakMap();

/** Whether the text is too long even for the longest tokens. Encoding it would hold up every other request. */
export function cannotFit(tokenizer: Tokenizer, prompt: Prompt, tokens: number): boolean {
  const texts =
    typeof prompt === "string"
      ? [prompt]
      : isChat(prompt)
        ? prompt.flatMap((message) =>
            Object.values(message).map((value) => (typeof value === "string" ? value : JSON.stringify(value))),
          )
        : [];
  const characters = texts.reduce((sum, text) => sum + text.length, 0);
  if (characters <= Math.max(ALWAYS_ENCODED, 8 * tokens)) return false;
  if (!longestTokens.has(tokenizer)) {
    let longest = 1;
    for (let id = 0; id < tokenizer.vocabSize; id++) longest = Math.max(longest, tokenizer.byteLength(id));
    longestTokens.set(tokenizer, longest);
  }
  return characters > tokens * (longestTokens.get(tokenizer) as number);
}

/** Refuses a bias for an id that the model does not have. */
export function checkLogitBias({ vocabSize }: Tokenizer, { logitBias }: RequestSettings): void {
  const unknown = Object.keys(logitBias).find((id) => Number(id) >= vocabSize);
  if (unknown) throw new InputError(`\`logitBias\` names the token ${unknown}, but ids are below ${vocabSize}.`);
}

/** An empty prompt starts a new document. */
export function encodePrompt(
  tokenizer: Tokenizer,
  prompt: Prompt,
  variables: Readonly<Record<string, unknown>> | undefined,
  blankTokens?: BlankTokens,
): number[] {
  const ids = idsOf(tokenizer, prompt, variables);
  if (blankTokens) return framePrompt(ids, blankTokens);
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
  if (isChat(prompt)) return tokenizer.encodeChat(prompt, { variables, complete: true });
  const bad = prompt.find((id) => !Number.isInteger(id) || id < 0 || id >= tokenizer.vocabSize);
  if (bad === undefined) return [...prompt];
  throw new InputError(`The prompt holds ${bad}, but token ids are whole numbers below ${tokenizer.vocabSize}.`);
}
