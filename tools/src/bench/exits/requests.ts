// What `pnpm bench exits` asks. A language model wrote the requests. No prompt of tuning may copy or paraphrase one.
import type { GenerationOptions, Prompt } from "@offramp/text-generation";
import { DEVELOPMENT_TEXTS } from "./development-set.js";

export const KINDS = ["chat", "code", "rewrite", "json"] as const;
export type Kind = (typeof KINDS)[number];

/** Equally many of each kind. */
export type Texts = Readonly<Record<Kind, readonly string[]>>;

export interface BenchRequest {
  readonly kind: Kind;
  /** The user's one message. JSON is asked for in words: no request has a schema, so no token is forced. */
  readonly text: string;
}

/** The kinds take turns, so the first few requests are balanced too. */
export function requestsOf(texts: Texts): BenchRequest[] {
  return texts.chat.flatMap((_, at) => KINDS.map((kind) => ({ kind, text: texts[kind][at] as string })));
}

/** The 40 that experiments use. */
export const DEVELOPMENT_REQUESTS: readonly BenchRequest[] = requestsOf(DEVELOPMENT_TEXTS);

/** What starts a plain model on the right kind of answer. */
const OPENINGS: Readonly<Record<Kind, string>> = { chat: "", code: "\n```", rewrite: "", json: "\n{" };

/**
 * A chat model gets the request through its template, and ends the reply itself. Any other gets a question to answer,
 * and seldom writes an end token, so it also stops where it would ask the next one.
 */
export function formOf(
  { kind, text }: BenchRequest,
  hasChatTemplate: boolean,
): { prompt: Prompt; options: Required<Pick<GenerationOptions, "maxTokens">> & { stop: string[] } } {
  return hasChatTemplate
    ? { prompt: [{ role: "user", content: text }], options: { maxTokens: 384, stop: [] } }
    : { prompt: `Question: ${text}\n\nAnswer:${OPENINGS[kind]}`, options: { maxTokens: 128, stop: ["\nQuestion:"] } };
}
