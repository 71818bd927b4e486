import type { ChatOptions } from "./chat/encoder.js";
import { commonLength } from "./pipeline/strings.js";
import type { Tokenizer } from "./tokenizer.js";

/** A reply that comes straight after its prompt, as fine-tuning teaches it and as a choice is scored. It has no end token. */
export function encodeCompletion(
  tokenizer: Tokenizer,
  prompt: string,
  completion: string,
  specialTokens: ChatOptions["specialTokens"],
): { prompt: number[]; reply: number[] } {
  const hasTokens = specialTokens === "tokens";
  const encode = (text: string): number[] =>
    hasTokens ? tokenizer.encode(text, { addSpecialTokens: false }) : tokenizer.encodeDocument(text);
  const asked = encode(prompt);
  const joined = completion === "" ? asked : encode(prompt + completion);
  // If a token would span the two, the reply starts afresh, as it does when the prompt is all that there is.
  const afresh = (): number[] =>
    hasTokens ? tokenizer.chats.encodeParts(completion, false, true) : tokenizer.encodeContinuation(completion);
  const reply = commonLength(asked, joined) === asked.length ? joined.slice(asked.length) : afresh();
  return { prompt: [...tokenizer.encode("").filter((id) => id !== asked[0]), ...asked], reply };
}
