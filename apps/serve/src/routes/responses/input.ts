import { CHAT_ROLES, roleOf } from "@offramp/tokenizer";
import { refusal } from "../../errors.js";
import type { InputItem } from "./items.js";
import { withoutReferences } from "./references.js";

interface Message {
  readonly role: string;
  content: string;
  reasoning_content?: string;
  tool_calls?: { id: string; type: "function"; function: { name: string; arguments: InputItem["arguments"] } }[];
  readonly tool_call_id?: string;
}

const TEXT_PARTS: readonly string[] = [
  "input_text",
  "output_text",
  "text",
  "refusal",
  "reasoning_text",
  "summary_text",
];

function textOf(content: InputItem["output"], path: string): string {
  if (typeof content === "string") return content;
  if (!Array.isArray(content)) throw refusal(path, "give a string or a list of text parts.");
  const texts = content.map(({ type, text, refusal: refused }, at) => {
    if (!TEXT_PARTS.includes(type))
      throw refusal(`${path}.${at}`, `this server reads only text, and not ${type}. Remove the part.`);
    return required(text ?? refused, `${path}.${at}.text`);
  });
  return texts.join("\n");
}

function required(value: string | null | undefined, path: string): string {
  if (typeof value === "string") return value;
  throw refusal(path, "give a string.");
}

const joined = (...texts: (string | undefined)[]): string => texts.filter(Boolean).join("\n\n");

/**
 * A request's items as a chat's messages. The items of one reply become one message, and so do the instructions and the
 * system messages that follow them, because many templates take only one of each in a row.
 */
export function messagesOf(instructions: string | null | undefined, input: string | readonly InputItem[]): Message[] {
  const messages: Message[] = instructions ? [{ role: "system", content: instructions }] : [];
  const callIds: Set<string> = new Set();
  function lastOf(role: string): Message {
    if (messages.at(-1)?.role !== role) messages.push({ role, content: "" });
    return messages.at(-1) as Message;
  }

  const items = typeof input === "string" ? [{ role: "user", content: input }] : withoutReferences(input);
  for (const [at, item] of (items as InputItem[]).entries()) {
    const [type, path] = [item.type ?? "message", `input.${at}`];
    if (type === "message") {
      const role = roleOf(item.role ?? "");
      if (role === "tool" || !CHAT_ROLES.includes(role))
        throw refusal(`${path}.role`, "give system, developer, user or assistant. A result is a function_call_output.");
      const content = textOf(item.content, `${path}.content`);
      if (role === "user") messages.push({ role, content });
      else lastOf(role).content = joined(lastOf(role).content, content);
    } else if (type === "reasoning") {
      const text = textOf(item.content ?? "", `${path}.content`) || textOf(item.summary ?? "", `${path}.summary`);
      if (text) lastOf("assistant").reasoning_content = joined(lastOf("assistant").reasoning_content, text);
    } else if (type === "function_call") {
      const id = required(item.call_id, `${path}.call_id`);
      const called = { name: required(item.name, `${path}.name`), arguments: item.arguments };
      const reply = lastOf("assistant");
      reply.tool_calls = [...(reply.tool_calls ?? []), { id, type: "function", function: called }];
      callIds.add(id);
    } else if (type === "function_call_output") {
      const id = required(item.call_id, `${path}.call_id`);
      if (!callIds.has(id))
        throw refusal(
          `${path}.call_id`,
          "no function_call before it has this id. Send the earlier reply's output too.",
        );
      messages.push({ role: "tool", tool_call_id: id, content: textOf(item.output, `${path}.output`) });
    } else {
      const known = "message, reasoning, function_call and function_call_output";
      throw refusal(`${path}.type`, `this server takes only ${known} items, and not ${type}. Remove the item.`);
    }
  }
  return messages;
}
