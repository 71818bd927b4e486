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

/** `all` has an entry for each different record, since a copy is no sign that a reply suits other prompts. */
export function labelSetOf(
  all: Iterable<Label | undefined>,
  specialTokens: Encoding["specialTokens"],
): LabelSet | undefined {
  const [replies, names] = [new Set<string>(), new Set<string>()];
  const counts: Map<string, number> = new Map();
  let first: Label | undefined;
  let [records, sharesSystem, sharesVariables] = [0, true, true];
  for (const label of all) {
    first ??= label;
    if (!label || label.format !== first?.format) return undefined;
    const name = label.reply.trim();
    if (names.add(name).size > MOST_LABELS) return undefined;
    replies.add(label.reply);
    counts.set(name.toLowerCase(), (counts.get(name.toLowerCase()) ?? 0) + 1);
    records++;
    sharesSystem &&= label.system === first.system;
    sharesVariables &&= JSON.stringify(label.variables) === JSON.stringify(first.variables);
  }
  const once = [...counts.values()].filter((count) => count === 1).length;
  if (!first || names.size < 2 || once > MOST_UNSEEN * records || 2 * once > counts.size) return undefined;
  return {
    ...{ replies: [...replies].sort(), format: first.format, specialTokens },
    system: sharesSystem ? first.system : undefined,
    chatVariables: sharesVariables && JSON.stringify(first.variables) !== "{}" ? first.variables : undefined,
  };
}

/** For a notice. It points out labels that were perhaps meant to be one. */
export function describeLabels({ replies }: LabelSet): string {
  const names = [...new Set(replies.map((reply) => reply.trim()))].sort();
  const alike = names.filter((name) =>
    names.some((other) => other !== name && other.toLowerCase() === name.toLowerCase()),
  );
  const warning = alike.length > 0 ? ` These differ only in case, and are learnt apart: ${listQuoted(alike)}.` : "";
  return `The model will remember its ${names.length} labels, to classify with: ${listQuoted(names)}.${warning}`;
}
