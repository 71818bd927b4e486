import { CHAT_ROLES, roleOf } from "@offramp/tokenizer";
import { z } from "zod";
import { LONGEST_NAME, LONGEST_VARIABLE, MOST_MESSAGES, MOST_VARIABLES } from "../limits.js";

const textPart = z.object({ type: z.enum(["text", "input_text", "output_text"]), text: z.string() });
const refusalPart = z.object({ type: z.literal("refusal"), refusal: z.string() });

const name = z.string().max(LONGEST_NAME);
const called = z.object({ name, arguments: z.union([z.string(), z.record(z.string(), z.unknown())]).nullish() });

// Clients send a reply's message back whole, with all that their own types add to it, so other fields are ignored.
const messageSchema = z
  .object({
    role: name
      .refine((role) => CHAT_ROLES.includes(roleOf(role)), "give system, developer, user, assistant or tool")
      .describe("system, developer, user, assistant or tool"),
    content: z
      .union(
        [z.string(), z.array(z.discriminatedUnion("type", [textPart, refusalPart]))],
        "give a string or a list of text parts; this server reads no images, audio or files",
      )
      .nullish(),
    name: name.nullish(),
    tool_call_id: name.nullish(),
    refusal: z.string().nullish(),
    reasoning_content: z.string().nullish(),
    tool_calls: z.array(z.object({ id: name.nullish(), function: called })).nullish(),
    function_call: called.nullish(),
    audio: z.null("this server reads no audio").optional(),
    images: z.array(z.unknown()).max(0, "this server reads no images").nullish(),
    prefix: z.boolean().nullish().describe("Not OpenAI's. On the last message, the same as continue_final_message"),
  })
  .refine(({ role, content }) => roleOf(role) === "assistant" || (content ?? null) !== null, {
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
