import type { GeneratedToken, ScoredToken } from "@offramp/text-generation";
import type { Tokenizer } from "@offramp/tokenizer";
import { z } from "zod";
import { HttpError } from "../errors.js";
import { Job } from "../job.js";
import { MOST_TOP_LOGPROBS } from "../limits.js";
import { defineRoute, type Route } from "../route.js";
import { chatMessagesOf, chatVariablesSchema, messagesSchema, none } from "./messages.js";
import { answer, type ChoiceFormat, replySchema } from "./openai-reply.js";
import { onlyAs, optionsOf, sharedFields, tokenCount } from "./openai-request.js";

const noTools = none("tools");
const { user: unkept } = sharedFields;

const requestSchema = z.strictObject({
  ...sharedFields,
  messages: messagesSchema,
  max_completion_tokens: tokenCount.describe("Default: the rest of the context"),
  max_tokens: tokenCount.describe("The same, but the other wins if both are given"),
  logprobs: z.boolean().nullish(),
  top_logprobs: z.int().min(0).max(MOST_TOP_LOGPROBS).nullish(),
  chat_template_kwargs: chatVariablesSchema,
  response_format: z.object({ type: onlyAs("text") }).nullish(),
  modalities: z.array(onlyAs("text")).nullish(),
  ...{ tools: noTools, functions: noTools, tool_choice: onlyAs("none", "auto"), function_call: onlyAs("none", "auto") },
  parallel_tool_calls: z.boolean().nullish().describe("There are no tools, so either is true of every reply"),
  ...{ store: onlyAs(false), service_tier: onlyAs("auto", "default") },
  ...{ safety_identifier: unkept, prompt_cache_key: unkept },
  metadata: z
    .record(z.string(), z.string())
    .nullish()
    .describe(unkept.description as string),
});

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
  body: requestSchema,
  replies: {
    "application/json": replySchema("chat.completion", { message: messageSchema, logprobs: logprobsSchema }),
    "text/event-stream": replySchema("chat.completion.chunk", {
      delta: messageSchema.partial(),
      logprobs: logprobsSchema,
    }),
  },
  async handle({ body, exchange, service }) {
    if (body.top_logprobs && !body.logprobs)
      throw new HttpError(400, "top_logprobs needs logprobs to be true.", { param: "top_logprobs" });
    const limit = typeof body.max_completion_tokens === "number" ? "max_completion_tokens" : "max_tokens";
    const options = {
      ...optionsOf(body, service),
      maxTokens: body[limit] ?? undefined,
      topLogprobs: body.top_logprobs ?? 0,
      chatVariables: body.chat_template_kwargs ?? undefined,
    };
    if (!service.supervisor.model.tokenizer.hasChatTemplate)
      throw new HttpError(400, "This model has no chat template. Use /v1/completions.", { param: "messages" });
    const [prompts, names] = [[chatMessagesOf(body.messages)], { prompt: "messages", maxTokens: limit }];
    const job = await Job.open(service, exchange, { prompts, samples: body.n ?? 1, options, names });
    return answer({ job, exchange, model: service.modelName }, body, {
      idPrefix: "chatcmpl",
      object: { whole: "chat.completion", event: "chat.completion.chunk" },
      choiceFor: () => choiceFormat(job.model.tokenizer, body.logprobs ?? false),
    });
  },
});
