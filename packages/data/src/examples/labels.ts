// Whether the replies of some examples are a small set of labels, which a model may then remember.

import type { JsonRecord } from "@offramp/tokenizer";
import { listQuoted } from "../common/messages.js";
import type { Encoding } from "./encode.js";
import type { Exchange } from "./exchange.js";

const MOST_LABELS = 256;
const LONGEST_LABEL = 64;
/** The share of replies that occur once estimates how often a new example would have an unseen one (Good and Turing). */
const MOST_UNSEEN = 0.2;

/** A record's only reply, which is short enough to be a label, and how it is asked for. */
export interface Label {
  readonly reply: string;
  /** The messages before it. */
  readonly asked: Exchange["messages"];
  readonly format: "chat" | "completion";
  readonly system: string | undefined;
  readonly variables: JsonRecord;
}

export interface LabelSet extends Pick<Encoding, "specialTokens">, Pick<Label, "format" | "system"> {
  /** Sorted, and each as it is written, with any white space. */
  readonly replies: readonly string[];
  readonly chatVariables: JsonRecord | undefined;
}

export function labelOf({ messages, isLearnt, variables }: Exchange, format: Label["format"]): Label | undefined {
  const [reply, other] = messages.filter((_, at) => isLearnt[at]);
  if (!reply || other || reply.tool_calls || reply.reasoning_content) return undefined;
  if (reply.content.length > 2 * LONGEST_LABEL) return undefined;
  const name = reply.content.trim();
  if (name.length > LONGEST_LABEL || /[\r\n]/.test(name)) return undefined;
  const system = messages[0]?.role === "system" ? messages[0].content : undefined;
  return { reply: reply.content, asked: messages.slice(0, messages.indexOf(reply)), format, system, variables };
}

const namesOf = (replies: readonly string[]): string[] => [...new Set(replies.map((reply) => reply.trim()))].sort();

/** `all` has an entry for each different record, since a copy is no sign that a reply suits other prompts. */
export function labelSetOf(
  all: readonly (Label | undefined)[],
  specialTokens: Encoding["specialTokens"],
): LabelSet | undefined {
  const [first] = all;
  if (!first || !all.every((label): label is Label => label?.format === first.format)) return undefined;
  const replies = [...new Set(all.map(({ reply }) => reply))].sort();
  const names = namesOf(replies).length;
  if (names < 2 || names > MOST_LABELS) return undefined;
  const counts: Map<string, number> = new Map();
  for (const key of all.map(({ reply }) => reply.trim().toLowerCase())) counts.set(key, (counts.get(key) ?? 0) + 1);
  const once = [...counts.values()].filter((count) => count === 1).length;
  if (once > MOST_UNSEEN * all.length || 2 * once > counts.size) return undefined;
  const variables = JSON.stringify(first.variables);
  const hasVariables = variables !== "{}" && all.every((label) => JSON.stringify(label.variables) === variables);
  return {
    ...{ replies, format: first.format, specialTokens },
    system: all.every(({ system }) => system === first.system) ? first.system : undefined,
    chatVariables: hasVariables ? first.variables : undefined,
  };
}

/** For a notice. It points out labels that were perhaps meant to be one. */
export function describeLabels({ replies }: LabelSet): string {
  const names = namesOf(replies);
  const alike = names.filter((name) =>
    names.some((other) => other !== name && other.toLowerCase() === name.toLowerCase()),
  );
  const warning = alike.length > 0 ? ` These differ only in case, and are learnt apart: ${listQuoted(alike)}.` : "";
  return `The model will remember its ${names.length} labels, to classify with: ${listQuoted(names)}.${warning}`;
}
