import type { ChatMessage } from "@offramp/tokenizer";
import { z } from "zod";
import { LONGEST_NAME, LONGEST_VARIABLE, MOST_MESSAGES, MOST_VARIABLES } from "../limits.js";

const textPart = z.object({ type: z.literal("text"), text: z.string() });
const refusalPart = z.object({ type: z.literal("refusal"), refusal: z.string() });
export const none = (what: string): z.ZodType => z.array(z.unknown()).max(0, `this server has no ${what}`).nullish();

const messageSchema = z
  .strictObject({
    role: z.enum(["system", "developer", "user", "assistant", "tool", "function"]),
    content: z
      .union(
        [z.string(), z.array(z.discriminatedUnion("type", [textPart, refusalPart]))],
        "give a string or a list of text parts; this server reads no images, audio or files",
      )
      .nullish(),
    name: z.string().max(LONGEST_NAME).nullish(),
    tool_call_id: z.string().max(LONGEST_NAME).nullish(),
    refusal: z.string().nullish(),
    // Clients send a reply's message back whole, with all that their own types add to it.
    tool_calls: none("tools"),
    annotations: none("annotations"),
    ...Object.fromEntries(
      ["function_call", "audio", "parsed"].map((name) => [name, z.null("this server does not support it").optional()]),
    ),
  })
  .refine(({ role, content }) => role === "assistant" || (content ?? null) !== null, {
    path: ["content"],
    error: "only an assistant's message may lack it",
  });

export const messagesSchema = z.array(messageSchema).min(1).max(MOST_MESSAGES);

export const chatVariablesSchema = z
  .record(
    z.string().max(LONGEST_NAME),
    z.union(
      [z.string().max(LONGEST_VARIABLE), z.number(), z.boolean(), z.null()],
      "give a string, number, boolean or null",
    ),
  )
  .refine((variables) => Object.keys(variables).length <= MOST_VARIABLES, `give at most ${MOST_VARIABLES}`)
  .nullish()
  .describe("Not OpenAI's. Variables for the chat template, such as enable_thinking");

/** As chat templates expect them: they know no `developer`, and no parts. */
export function chatMessagesOf(messages: z.output<typeof messagesSchema>): ChatMessage[] {
  return messages.map(({ role, content, refusal, name, tool_call_id }) => ({
    role: role === "developer" ? "system" : role,
    content: Array.isArray(content)
      ? content.map((part) => (part.type === "text" ? part.text : part.refusal)).join("\n")
      : (content ?? refusal ?? ""),
    ...(name && { name }),
    ...(tool_call_id && { tool_call_id }),
  }));
}
