// Finds what a template leaves out of a conversation, with no knowledge of the template. Each part is given a tag, and
// the tags are looked for in the rendering. Looking for the part's own text would be misled by the same words elsewhere.

import { randomBytes } from "node:crypto";
import { isRecord } from "@offramp/base";
import { type JsonRecord, type Message, mapCalls } from "./messages.js";

export interface DroppedPart {
  /** The message's index. */
  readonly at: number;
  /** "content", "tool_calls" or any other of its fields. */
  readonly field: string;
}

type RenderMessages = (messages: readonly Message[]) => string;

/** Of every tag. No text holds it, and no filter of a template changes more than its case. */
const STEM = `q${randomBytes(6).toString("hex")}q`;

/** Templates take these out of a message's text, and act on them. */
const THINKING_MARKUP = /<\/?think>|\/(?:no_)?think\b/;

/** The parts that leave no trace. */
export function droppedParts(messages: readonly Message[], render: RenderMessages): DroppedPart[] {
  const parts: DroppedPart[] = [];
  const tagFor = (at: number, field: string): string => `${STEM}${parts.push({ at, field }) - 1}q`;
  const untagged: DroppedPart[] = [];

  const tagged = messages.map((message, at): Message => {
    const { role, tool_calls, ...fields } = message;
    const changed = Object.entries(fields).flatMap(([field, value]) => {
      // Some templates insist on the length of a call's id.
      if (typeof value !== "string" || field === "tool_call_id") untagged.push({ at, field });
      else if (value.trim() !== "") return [[field, value.trimEnd() + tagFor(at, field)]];
      return [];
    });
    if (tool_calls?.some((call) => !isRecord(call))) untagged.push({ at, field: "tool_calls" });
    const withTags = ({ name, arguments: values, ...others }: JsonRecord): JsonRecord => {
      const tag = tagFor(at, "tool_calls");
      const taggedValues = isRecord(values) ? { ...values, [STEM]: tag } : `${values}${tag}`;
      return { ...others, name: `${name}${tagFor(at, "tool_calls")}`, arguments: taggedValues };
    };
    return { ...mapCalls(message, withTags), ...Object.fromEntries(changed) };
  });
  const text = render(tagged).toLowerCase();
  const seen = new Set(Array.from(text.matchAll(new RegExp(`${STEM}(\\d+)q`, "g")), ([, index]) => Number(index)));
  return [...parts.filter((_, index) => !seen.has(index)), ...withoutEffect(untagged, messages, render)];
}

/** What cannot take a tag is taken out instead, a field at a time, to see whether the rendering changes. */
function withoutEffect(
  parts: readonly DroppedPart[],
  messages: readonly Message[],
  render: RenderMessages,
): DroppedPart[] {
  const whole = parts.length > 0 && render(messages);
  return [...new Set(parts.map(({ field }) => field))].flatMap((field) => {
    const without = messages.map(({ [field]: _, ...others }) => others as Message);
    return changes(() => render(without) !== whole) ? [] : parts.filter((part) => part.field === field);
  });
}

/** A template that fails without a part plainly uses it. */
export function changes(compare: () => boolean): boolean {
  try {
    return compare();
  } catch {
    return true;
  }
}

/** Whether all of a text is in a rendering, as it is or as JSON, apart from white space and the markup of thinking. */
export function isWhole(text: string, rendering: string): boolean {
  const squeezed = (spaced: string): string => spaced.replace(/[\s\p{Cc}]+/gu, "");
  const forms = (piece: string): string[] => [piece, JSON.stringify(piece).slice(1, -1)];
  const isThere = (piece: string): boolean =>
    rendering.includes(piece) || forms(piece).some((form) => squeezed(rendering).includes(squeezed(form)));
  return text.split(THINKING_MARKUP).every((piece) => isThere(piece.trim()));
}
