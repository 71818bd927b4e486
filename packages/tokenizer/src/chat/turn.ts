// Where an assistant's reply starts and ends in what a template writes.

import type { AddedToken } from "../pipeline/definition.js";
import { commonLength } from "../pipeline/strings.js";
import type { ChatEncoder, ChatOptions } from "./encoder.js";
import type { Message } from "./messages.js";

/** A reply as the model has to write it, and what it has read by then. */
export interface Turn {
  readonly prompt: number[];
  readonly reply: number[];
  /** Whether the reply ends with one of the end tokens. If not, nothing follows its own text. */
  readonly isClosed: boolean;
}

/** A noncharacter, which stands for a reply. */
const PLACEHOLDER = "\ufdd1";

/** What the template writes before a reply to `asked`, and after it. */
function aroundReply(
  chats: ChatEncoder,
  asked: readonly Message[],
  options: ChatOptions,
  isMasked: boolean,
): [string, string] {
  const messages = [...asked, { role: "assistant", content: PLACEHOLDER }];
  const text = chats.render(messages, { ...options, addGenerationPrompt: false }, isMasked);
  const at = text.lastIndexOf(PLACEHOLDER);
  return at < 0 ? [text, ""] : [text.slice(0, at), text.slice(at + 1)];
}

/** The token with which the template closes an assistant's turn. */
export function endOfTurnId(chats: ChatEncoder): number | undefined {
  try {
    const [, closing] = aroundReply(chats, [{ role: "user", content: "Hello" }], {}, false);
    const added = chats
      .encodeRendered(closing, false)
      .flatMap((id) => chats.addedTokens.find((token) => token.id === id && token.content.trim() !== "") ?? []);
    return (added.find(({ special }) => special) ?? added[0])?.id;
  } catch {
    // A missing or broken template must not stop plain prompts.
    return undefined;
  }
}

/** Whatever the template writes past the end token is never generated. A tool call may be closed in a way of its own. */
function endOfReply(all: string, start: number, closing: string, ends: readonly AddedToken[]): [number, boolean] {
  const isUsual = closing !== "" && all.endsWith(closing);
  const from = isUsual ? all.length - closing.length : start;
  const found = ends
    .filter(({ content }) => all.includes(content, from))
    .map(({ content }) => (isUsual ? all.indexOf(content, from) : all.lastIndexOf(content)) + content.length);
  if (found.length === 0) return [isUsual ? from : all.length, false];
  return [isUsual ? Math.min(...found) : Math.max(...found), true];
}

/**
 * The last message is the reply. Its prompt is the very ids that generation would give the model, also where the template
 * writes earlier turns differently once a reply follows, as Mistral's does, or where a token would span the two.
 */
export function encodeTurn(
  chats: ChatEncoder,
  messages: readonly Message[],
  endTokens: ReadonlySet<number>,
  options: ChatOptions,
): Turn {
  const [asked, closed] = [messages.slice(0, -1), { ...options, addGenerationPrompt: false }];
  const { isMasked } = chats.encodeAsGiven(messages, closed);
  const all = chats.render(messages, closed, isMasked);
  const [before, closing] = aroundReply(chats, asked, options, isMasked);
  const written = all.slice(0, commonLength(before, all));
  // A space before a reply belongs to its first word, unless the prompt ends with one.
  const unspaced = written.replace(/ $/, "");
  const opening = asked.length > 0 ? chats.render(asked, options, isMasked) : unspaced;
  const prompt = asked.length > 0 ? chats.encodeAsGiven(asked, options).ids : chats.encodeRendered(opening, isMasked);
  const isPrefix = all.startsWith(opening);
  const start = (isPrefix ? opening : /\s$/.test(opening) ? written : unspaced).length;
  const ends = chats.addedTokens.filter(({ id }) => endTokens.has(id));
  const [end, isClosed] = endOfReply(all, start, closing, ends);
  const whole = chats.encodeRendered(all.slice(0, end), isMasked);
  const follows = isPrefix && commonLength(prompt, whole) === prompt.length;
  const reply = follows ? whole.slice(prompt.length) : chats.encodeParts(all.slice(start, end), isMasked, true);
  return { prompt, reply, isClosed };
}
