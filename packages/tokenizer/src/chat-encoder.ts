import { type AddedTokenSplit, createAddedTokenSplit } from "./added-tokens.js";
import type { ChatTemplates } from "./chat-template.js";
import type { AddedToken } from "./definition.js";
import type { Encoder } from "./encoder.js";
import { InputError } from "./errors.js";
import { escapeRegExp } from "./strings.js";

export interface ChatMessage {
  role: string;
  content: string;
}

export interface ChatOptions {
  /** Ends with the opening of the assistant's turn. Default: true. */
  readonly addGenerationPrompt?: boolean | undefined;
  /** More JSON data for the template, such as `enable_thinking`. */
  readonly variables?: Readonly<Record<string, unknown>> | undefined;
}

/** A noncharacter. A masked character is its code point between two of these. */
const MASK = "\ufdd0";
const MASKED = /\ufdd0(\d+)\ufdd0/g;

/**
 * Encodes conversations so that only the template can write special tokens. To learn which are its own, it is rendered
 * a second time with the first character of every special token masked throughout the caller's text. That also catches
 * a token that only comes together when the template joins or edits messages. If both renderings hold the same special
 * tokens, the first is used, and the ids are exactly transformers'.
 */
export class ChatEncoder {
  private readonly specialIds: ReadonlySet<number>;
  private readonly splitOnSpecial: AddedTokenSplit;
  private readonly maskable: RegExp;

  constructor(
    private readonly templates: ChatTemplates,
    addedTokens: readonly AddedToken[],
    private readonly prompts: Encoder,
    private readonly plainText: Encoder,
  ) {
    const special = addedTokens.filter((token) => token.special && token.content !== "");
    this.specialIds = new Set(special.map(({ id }) => id));
    this.splitOnSpecial = createAddedTokenSplit(special);
    // Masking a letter or a space everywhere would change roles and trimming, so such a token must be there in full.
    const starts = special.map(({ content }) => escapeRegExp(/^[^\p{L}\p{N}\s]/u.exec(content)?.[0] ?? content));
    this.maskable = new RegExp(`(?=${[...new Set([MASK, ...starts])].join("|")}).`, "gsu");
  }

  encode(messages: readonly ChatMessage[], { addGenerationPrompt = true, variables }: ChatOptions = {}): number[] {
    checkMessages(messages);
    const conversation = { messages, add_generation_prompt: addGenerationPrompt };
    const taken = Object.keys(conversation).find((name) => variables?.[name] !== undefined);
    if (taken) throw new InputError(`The chat template's variable ${taken} is set by Offramp. Leave it out.`);
    const given = { ...variables, ...conversation };
    const mask = (text: string): string => text.replace(this.maskable, (first) => MASK + first.codePointAt(0) + MASK);
    const data: Record<string, unknown> = JSON.parse(JSON.stringify(given));

    const ids = this.prompts.encode(this.templates.render(data));
    const parts = this.splitOnSpecial(this.templates.render(mapStrings(data, mask) as typeof data));
    const own = parts.filter((part) => typeof part === "number");
    if (ids.filter((id) => this.specialIds.has(id)).join() === own.join()) return ids;
    return parts.flatMap((part, at) =>
      typeof part === "number" ? part : this.plainText.encode(unmask(part), at === 0),
    );
  }
}

function unmask(text: string): string {
  return text.replace(MASKED, (whole, codePoint: string) =>
    Number(codePoint) > 0x10ffff ? whole : String.fromCodePoint(Number(codePoint)),
  );
}

function mapStrings(json: unknown, change: (text: string) => string): unknown {
  if (typeof json === "string") return change(json);
  if (Array.isArray(json)) return json.map((item) => mapStrings(item, change));
  if (typeof json !== "object" || json === null) return json;
  return Object.fromEntries(Object.entries(json).map(([key, value]) => [change(key), mapStrings(value, change)]));
}

function checkMessages(messages: readonly ChatMessage[]): void {
  const example = '{"role": "user", "content": "Hello"}';
  if (!Array.isArray(messages) || messages.length === 0) {
    throw new InputError(`A chat needs a list of at least one message, such as [${example}].`);
  }
  const bad = messages.findIndex((message) => typeof message?.role !== "string" || typeof message.content !== "string");
  if (bad >= 0) throw new InputError(`Message ${bad + 1} needs a role and a content, both text, as in ${example}.`);
}
