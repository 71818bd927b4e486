// The items of the Responses API: what a request may hold, and what a reply does.
import { z } from "zod";
import { LONGEST_NAME } from "../../limits.js";
import { logprobSchema } from "../logprobs.js";

const name = z.string().max(LONGEST_NAME);
const parts = z.array(z.object({ type: name, text: z.string().nullish(), refusal: z.string().nullish() }));
const content = z.union([z.string(), parts]);

/** One shape for every type, so that `messagesOf` can name a type that it refuses. Other fields are ignored. */
export const inputItemSchema = z.object({
  type: name.nullish().describe("message, which is the default, reasoning, function_call or function_call_output"),
  id: z.string().nullish(),
  role: name.nullish(),
  content: content.nullish(),
  summary: parts.nullish(),
  call_id: name.nullish(),
  name: name.nullish(),
  arguments: z.union([z.string(), z.record(z.string(), z.unknown())]).nullish(),
  output: z.union([content, z.record(z.string(), z.unknown())]).nullish(),
});
export type InputItem = z.output<typeof inputItemSchema>;

const shared = { id: z.string(), status: z.enum(["in_progress", "completed", "incomplete"]) };
const textPart = z.object({
  ...{ type: z.literal("output_text"), text: z.string() },
  ...{ annotations: z.array(z.never()), logprobs: z.array(logprobSchema) },
});

export const outputItemSchema = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("message"), ...shared, role: z.literal("assistant"), content: z.array(textPart) }),
  z.strictObject({
    ...{ type: z.literal("reasoning"), ...shared },
    content: z.array(z.object({ type: z.literal("reasoning_text"), text: z.string() })),
    summary: z.array(z.object({ type: z.literal("summary_text"), text: z.string() })),
  }),
  z.strictObject({
    ...{ type: z.literal("function_call"), ...shared },
    ...{ call_id: z.string(), name: z.string(), arguments: z.string() },
  }),
]);
export type OutputItem = z.output<typeof outputItemSchema>;
