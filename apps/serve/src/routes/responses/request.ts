import { z } from "zod";
import { LONGEST_NAME, MOST_MESSAGES, MOST_TOP_LOGPROBS } from "../../limits.js";
import { type ChatRequest, describeSchemaField } from "../chat-request.js";
import { chatVariablesSchema } from "../messages.js";
import { sharedFields, tokenCount } from "../openai-request.js";
import { ignoredFields } from "../other-fields.js";
import { messagesOf } from "./input.js";
import { inputItemSchema } from "./items.js";

const name = z.string().max(LONGEST_NAME);
const jsonSchema = z.record(z.string(), z.unknown());

const SEND_ALL =
  "this server stores no responses. Send the whole conversation in input, with each earlier reply's output";
const unsupported = (problem: string): z.ZodType<null | undefined> =>
  z.null(problem).optional().describe(`Refused: ${problem}`);

const functionType = z.literal("function", {
  error: ({ input }) =>
    `this server has only function tools, and not ${typeof input === "string" ? input.slice(0, 64) : "this"}. ` +
    "Give a function, and run it yourself",
});

const toolChoiceSchema = z.union(
  [
    z.enum(["none", "auto", "required"]),
    z.object({ type: z.literal("function"), name }),
    z.object({
      type: z.literal("allowed_tools"),
      mode: z.enum(["auto", "required"]).default("auto"),
      tools: z.array(z.object({ type: z.literal("function"), name })),
    }),
  ],
  'give "none", "auto", "required", {"type": "function", "name": …} or allowed_tools that are functions',
);

const formatSchema = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["text", "json_object"]) }),
  z.looseObject({ type: z.literal("json_schema"), schema: jsonSchema, description: z.string().nullish() }),
]);

export const requestSchema = z
  .strictObject(sharedFields)
  .omit({ n: true, best_of: true, num_predict: true, n_predict: true })
  .extend({
    input: z.union(
      [z.string(), z.array(inputItemSchema).min(1).max(MOST_MESSAGES)],
      `give a string, or a list of 1 to ${MOST_MESSAGES} items such as {"role": "user", "content": "Hello"}`,
    ),
    instructions: z.string().nullish(),
    max_output_tokens: tokenCount.describe("Thinking counts too. Default: the model's, or the rest of the context"),
    text: z.object({ format: formatSchema.nullish() }).nullish(),
    tools: z
      .array(
        z.object({ type: functionType, name, description: z.string().nullish(), parameters: jsonSchema.nullish() }),
      )
      .nullish()
      .describe("Arguments always match their schema, whatever strict says"),
    tool_choice: toolChoiceSchema.nullish(),
    parallel_tool_calls: z.boolean().nullish(),
    reasoning: z
      .object({ effort: name.nullish(), summary: name.nullish(), generate_summary: name.nullish() })
      .nullish()
      .describe("The effort goes to the chat template. A summary is the whole of the thinking"),
    include: z.array(name).nullish().describe("Only message.output_text.logprobs has an effect"),
    top_logprobs: z.int().min(0).max(MOST_TOP_LOGPROBS).nullish(),
    chat_template_kwargs: chatVariablesSchema,
    describe_schema: describeSchemaField,
    store: z.boolean().nullish().describe("Nothing is stored either way"),
    metadata: z.record(z.string(), z.string()).nullish().describe("Comes back in the reply"),
    truncation: z.enum(["auto", "disabled"]).nullish().describe("Either way, an input that is too long is refused"),
    ...ignoredFields(["max_tool_calls", "client_metadata"]),
    previous_response_id: unsupported(SEND_ALL),
    conversation: unsupported(SEND_ALL),
    prompt: unsupported("this server stores no prompts. Send the text in instructions and input"),
    moderation: unsupported("this server moderates nothing. Leave it out"),
    response_format: unsupported("this route calls it text.format"),
    context_management: z.array(z.unknown()).max(0, "this server compacts nothing. Shorten input yourself").nullish(),
    background: z.literal(false, "this server stores no responses to fetch later. Use stream instead").nullish(),
  });

export type ResponseRequest = z.output<typeof requestSchema>;

function toolChoiceOf(choice: ResponseRequest["tool_choice"]): ChatRequest["tool_choice"] {
  if (typeof choice === "string" || !choice) return choice;
  if (choice.type === "function") return { type: "function", function: choice };
  const tools = choice.tools.map((tool) => ({ type: tool.type, function: tool }));
  return { type: choice.type, allowed_tools: { mode: choice.mode, tools } };
}

/** The same request, as the chat route would get it. */
export function chatRequestOf(body: ResponseRequest): ChatRequest {
  const format = body.text?.format;
  return {
    ...{ ...body, echo: null, add_special_tokens: null, function_call: null },
    messages: messagesOf(body.instructions, body.input),
    max_tokens: body.max_output_tokens,
    response_format: format?.type === "json_schema" ? { type: format.type, json_schema: format } : format,
    tools: body.tools?.map(({ type, ...definition }) => ({ type, function: definition })),
    tool_choice: toolChoiceOf(body.tool_choice),
    logprobs: body.include?.includes("message.output_text.logprobs") || !!body.top_logprobs,
  };
}
