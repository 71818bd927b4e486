import type { GeneratedToken, ScoredToken } from "@offramp/text-generation";
import { chatMessagesOf, type Tokenizer } from "@offramp/tokenizer";
import { z } from "zod";
import { HttpError, refusal } from "../errors.js";
import { Job } from "../job.js";
import { MOST_TOP_LOGPROBS } from "../limits.js";
import { defineRoute, type Route } from "../route.js";
import { chatVariablesSchema, messagesSchema } from "./messages.js";
import { answer, type ChoiceFormat, replySchema } from "./openai-reply.js";
import { limitOf, optionsOf, sharedFields, tokenCount } from "./openai-request.js";
import { onlyAs } from "./other-fields.js";
import { reasoningFields, reasoningVariablesOf } from "./reasoning.js";

const tools = z.array(z.unknown()).nullish().describe("Only if none may be called");

const requestSchema = z.strictObject({
  ...sharedFields,
  messages: messagesSchema,
  max_completion_tokens: tokenCount.describe("Default: the model's, or the rest of the context"),
  max_tokens: tokenCount.describe("The same, but the other wins if both are given"),
  logprobs: z.boolean().nullish(),
  top_logprobs: z.int().min(0).max(MOST_TOP_LOGPROBS).nullish().describe("With logprobs"),
  chat_template_kwargs: chatVariablesSchema,
  modalities: z.array(onlyAs("text")).nullish(),
  ...{ tools, functions: tools, tool_choice: onlyAs("none", "auto"), function_call: onlyAs("none", "auto") },
  ...{ echo: onlyAs(false), add_generation_prompt: onlyAs(true), continue_final_message: onlyAs(false) },
  add_special_tokens: onlyAs(false),
  ...reasoningFields,
});

/** Fields that list what the model may call, each with the one that can forbid it. */
const CALLABLE = [
  ["tools", "tool_choice"],
  ["functions", "function_call"],
] as const;

const scoreSchema = z.object({ token: z.string(), logprob: z.number(), bytes: z.array(z.int()) });
const logprobsSchema = z
  .object({ content: z.array(scoreSchema.extend({ top_logprobs: z.array(scoreSchema) })), refusal: z.null() })
  .nullable();
const messageSchema = z.object({ role: z.literal("assistant"), content: z.string(), refusal: z.null() });

function choiceFormat(tokenizer: Tokenizer, scored: boolean): ChoiceFormat {
  const scoreOf = ({ id, text, logprob }: ScoredToken): z.output<typeof scoreSchema> => ({
    token: text,
    logprob,
    bytes: tokenizer.bytesOf(id),
  });
  const logprobsOf = (tokens: readonly GeneratedToken[]): z.output<typeof logprobsSchema> =>
    scored
      ? {
          content: tokens.map((token) => ({ ...scoreOf(token), top_logprobs: token.top?.map(scoreOf) ?? [] })),
          refusal: null,
        }
      : null;
  return {
    whole: ({ text, tokens }) => ({
      message: { role: "assistant", content: text, refusal: null },
      logprobs: logprobsOf(tokens),
    }),
    opening: async () => ({ delta: { role: "assistant", content: "", refusal: null }, logprobs: null }),
    token: (token) => ({ delta: { content: token.text }, logprobs: logprobsOf([token]) }),
    closing: () => ({ delta: {}, logprobs: null }),
  };
}

export const chatRoute: Route = defineRoute({
  method: "POST",
  url: "/v1/chat/completions",
  summary: "Answer a conversation, through the model's chat template",
  needsChat: true,
  body: requestSchema,
  replies: {
    "application/json": replySchema("chat.completion", { message: messageSchema, logprobs: logprobsSchema }),
    "text/event-stream": replySchema("chat.completion.chunk", {
      delta: messageSchema.partial(),
      logprobs: logprobsSchema,
    }),
  },
  async handle({ body, exchange, service }) {
    for (const [field, choice] of CALLABLE)
      if (body[field]?.length && body[choice] !== "none")
        throw refusal(field, `this server calls none. Leave them out, or set ${choice} to "none".`);
    const { fields, maxTokens } = limitOf(body, "messages");
    const options = {
      ...optionsOf(body, service),
      maxTokens,
      topLogprobs: (body.logprobs && body.top_logprobs) || 0,
      chatVariables: { ...reasoningVariablesOf(body), ...body.chat_template_kwargs },
    };
    if (!service.supervisor.model.tokenizer.hasChatTemplate)
      throw new HttpError(400, "This model has no chat template. Use /v1/completions.", { param: "messages" });
    const prompts = [chatMessagesOf(body.messages)];
    const job = await Job.open(service, exchange, { prompts, samples: body.n ?? 1, options, fields });
    return answer(job, body, {
      idPrefix: "chatcmpl",
      object: { whole: "chat.completion", event: "chat.completion.chunk" },
      choiceFor: () => choiceFormat(job.model.tokenizer, body.logprobs ?? false),
    });
  },
});
