// What a message of an example must be, whatever the template.

import { InputError } from "@offramp/base";
import { CHAT_ROLES, type Message } from "@offramp/tokenizer";
import { isEmpty } from "./layout.js";
import { isRejection } from "./metadata.js";

/** Templates write only a call's name and its arguments. */
function checkCall(call: unknown, number: number): void {
  const { name, arguments: _, index: __, ...others } = Object(Object(call).function);
  const other = Object.keys(others).find((key) => !isEmpty(others[key]));
  if (typeof name === "string" && other === undefined) return;
  throw new InputError(
    `message ${number} has a tool call with ${other ? `the field ${JSON.stringify(other)}` : "no name"}. ` +
      'Write it as {"name": "…", "arguments": {…}}.',
  );
}

export function checkMessage(
  { role, content, tool_calls, ...others }: Message,
  number: number,
  isLearnt: boolean,
): void {
  for (const call of tool_calls ?? []) checkCall(call, number);
  const verdict = Object.keys(others).find((name) => isLearnt && isRejection(name, others[name]));
  if (verdict !== undefined)
    throw new InputError(
      `the ${JSON.stringify(verdict)} of message ${number} marks it as a reply not to learn. Give it a "weight" of 0, ` +
        `or pass \`ignoreFields\` ${verdict}.`,
    );
  if (!CHAT_ROLES.includes(role))
    throw new InputError(
      `message ${number} has the role ${JSON.stringify(role)}. Give it one of ${CHAT_ROLES.join(", ")}.`,
    );
  if (isLearnt && isEmpty(content) && !tool_calls) throw new InputError(`message ${number} is a reply, but is empty.`);
  const half = /\p{Surrogate}/u.exec(content)?.[0];
  if (half) throw new InputError(`its text holds ${JSON.stringify(half)}, which is half of a character.`);
}
