// Examples by the first version of the data rules, for the runs that began with it. Nothing here may change.

import { InputError } from "@offramp/base";
import { commonLength, type JsonRecord, type Message } from "@offramp/tokenizer";
import { sameName } from "../common/field-names.js";
import { checkLength, type Encoding } from "./encode.js";
import { append, type Example, exampleOf } from "./example.js";
import { jsonIn } from "./layout.js";

function fieldOf(fields: JsonRecord, name: string): unknown {
  return fields[Object.keys(fields).find((key) => sameName(key, name)) ?? name];
}

export function isExampleByFirstRules(fields: JsonRecord): boolean {
  return (
    fieldOf(fields, "messages") != null || ["prompt", "completion"].every((name) => fieldOf(fields, name) !== undefined)
  );
}

function completionExample({ tokenizer }: Encoding, prompt: string, completion: string): Example {
  const [opening = [], joined = []] = [prompt, prompt + completion].map((text) => {
    const ids = [...tokenizer.encode(""), ...tokenizer.encodeDocument(text)];
    return ids.length > 0 ? ids : [tokenizer.beginOfTextId ?? (tokenizer.endOfTextId as number)];
  });
  const follows = commonLength(opening, joined) === opening.length;
  const reply = follows ? joined.slice(opening.length) : tokenizer.encodeDocument(completion);
  return exampleOf(opening, [...reply, tokenizer.endOfTextId as number]);
}

function chatExamples(
  { tokenizer, endTokens, now }: Encoding,
  given: unknown,
  firstLearnt: number,
  tools: unknown,
): Example[] {
  const messages: Message[] = (Array.isArray(given) ? given : []).map((one) =>
    one?.tool_calls ? { ...one, content: one.content ?? "" } : one,
  );
  if (!messages.every((one) => typeof one?.role === "string" && typeof one.content === "string")) return [];
  const encode = (count: number, addGenerationPrompt: boolean): number[] =>
    tokenizer.chats.encodeAsGiven(messages.slice(0, count), {
      addGenerationPrompt,
      now,
      asFirstReleased: true,
      variables: tools ? { tools } : {},
    }).ids;
  const examples: Example[] = [];
  for (const [at, { role }] of messages.entries()) {
    if (role !== "assistant" || at < Math.max(1, firstLearnt)) continue;
    const all = encode(at + 1, false);
    const start = Math.max(1, commonLength(encode(at, true), all));
    const end = all.findLastIndex((id, place) => place >= start && endTokens.has(id));
    const tokens = end < 0 ? [...all, tokenizer.endOfTextId as number] : all.slice(0, end + 1);
    append(examples, exampleOf(tokens.slice(0, start), tokens.slice(start)));
  }
  return examples;
}

export function examplesByFirstRules(fields: JsonRecord, encoding: Encoding): Example[] {
  const [messages, prompt, completion] = ["messages", "prompt", "completion"].map((name) => fieldOf(fields, name));
  const tools = jsonIn(fieldOf(fields, "tools"));
  const examples =
    messages != null
      ? chatExamples(encoding, jsonIn(messages), 0, tools)
      : Array.isArray(prompt) && Array.isArray(completion)
        ? chatExamples(encoding, [...prompt, ...completion], prompt.length, tools)
        : typeof prompt === "string" && typeof completion === "string" && completion !== ""
          ? [completionExample(encoding, prompt, completion)]
          : [];
  if (examples.length === 0) throw new InputError("it holds no example of the kinds that this run began with.");
  for (const example of examples) checkLength(example, encoding.longest);
  return examples;
}
