import type { ChatReply } from "@offramp/text-generation";
import { z } from "zod";
import type { ChatJob } from "../../chat-job.js";
import type { TypedEvent } from "../../exchange.js";
import { defineRoute, type Route } from "../../route.js";
import { openChat } from "../chat-request.js";
import { logprobOf } from "../logprobs.js";
import { samplingOf } from "../models.js";
import { seedOf } from "../openai-request.js";
import { toolFieldNames } from "../tools.js";
import { outputItemSchema } from "./items.js";
import { newId, Output } from "./output.js";
import { isAiSdk } from "./references.js";
import { chatRequestOf, type ResponseRequest, requestSchema } from "./request.js";

const FIELDS = { prompt: "input", maxTokens: "max_output_tokens", schema: "text.format" };

const usageSchema = z.object({
  ...{ input_tokens: z.int(), output_tokens: z.int(), total_tokens: z.int() },
  input_tokens_details: z.object({ cached_tokens: z.int(), cache_write_tokens: z.int() }),
  output_tokens_details: z.object({ reasoning_tokens: z.int() }),
});

const responseSchema = z
  .looseObject({
    ...{ id: z.string(), object: z.literal("response"), created_at: z.int(), model: z.string() },
    status: z.enum(["in_progress", "completed", "incomplete", "failed"]),
    incomplete_details: z.object({ reason: z.literal("max_output_tokens") }).nullable(),
    error: z.object({ code: z.string(), message: z.string() }).nullable(),
    output: z.array(outputItemSchema),
    usage: usageSchema.nullable(),
  })
  .describe("It also repeats the request's settings");

const now = (): number => Math.floor(Date.now() / 1000);

/** A response before any of it is written. */
function openingOf(body: ResponseRequest, { job }: ChatJob): z.output<typeof responseSchema> {
  const { temperature, top_p } = samplingOf(job.model.generator);
  return {
    ...{ id: newId("resp"), object: "response", created_at: now(), completed_at: null, model: job.service.modelName },
    ...{ status: "in_progress", error: null, incomplete_details: null, output: [], usage: null },
    ...{ store: false, background: false, previous_response_id: null, truncation: "disabled" },
    instructions: body.instructions ?? null,
    max_output_tokens: body.max_output_tokens ?? null,
    temperature: body.temperature ?? temperature,
    top_p: body.top_p ?? top_p,
    text: { format: body.text?.format ?? { type: "text" } },
    tools: body.tools?.map((tool) => ({ parameters: null, ...tool, strict: true })) ?? [],
    tool_choice: body.tool_choice ?? "auto",
    parallel_tool_calls: body.parallel_tool_calls ?? true,
    reasoning: { effort: body.reasoning?.effort ?? null, summary: body.reasoning?.summary ?? null },
    metadata: body.metadata ?? {},
  };
}

function usageOf({ job }: ChatJob, { generation, reasoningTokens }: ChatReply): z.output<typeof usageSchema> {
  const { promptTokens: input_tokens, completionTokens: output_tokens } = job.usage;
  return {
    ...{ input_tokens, output_tokens, total_tokens: input_tokens + output_tokens },
    input_tokens_details: { cached_tokens: generation.stats.reusedTokens, cache_write_tokens: 0 },
    output_tokens_details: { reasoning_tokens: reasoningTokens },
  };
}

export const responsesRoute: Route = defineRoute({
  method: "POST",
  url: "/v1/responses",
  summary: "Answer a conversation as OpenAI's Responses API does, but store nothing",
  body: requestSchema,
  needsChat: true,
  replies: {
    "application/json": responseSchema,
    "text/event-stream": z.looseObject({
      type: z.string(),
      sequence_number: z.int(),
      response: responseSchema.optional(),
    }),
  },
  async handle({ body, exchange, service }) {
    const request = chatRequestOf(body);
    const chat = await openChat(request, exchange, service, { ...FIELDS, ...toolFieldNames(request, "") });
    const isFromSdk = isAiSdk(exchange.reply.request.headers["user-agent"]);
    const output = new Output({
      // The AI SDK shows only summaries, and asks for them only of the models that it knows.
      summarizes: isFromSdk || !!(body.reasoning?.summary ?? body.reasoning?.generate_summary),
      logprobOf: request.logprobs ? (token) => logprobOf(chat.job.model.tokenizer, token) : undefined,
      carrier: isFromSdk && body.store !== false ? (body.stream ? "last" : "each") : undefined,
    });
    const opening = openingOf(body, chat);
    let sent = 0;
    const numbered = (event: TypedEvent): TypedEvent => ({ ...event, sequence_number: sent++ });
    const send = async (events: readonly TypedEvent[]): Promise<void> => {
      if (body.stream) for (const event of events) await exchange.sendEvent(numbered(event));
    };

    if (body.stream)
      exchange.startEvents(({ error }) => {
        const failure = {
          status: "failed",
          output: output.items,
          error: { code: "server_error", message: error.message },
        };
        // OpenAI's reference has the error's fields in the event itself, while its clients look under `error`.
        return [
          numbered({ ...error, type: "error", error: { ...error, code: error.code ?? error.type } }),
          numbered({ type: "response.failed", response: { ...opening, ...failure } }),
        ];
      });
    await send(["created", "in_progress"].map((step) => ({ type: `response.${step}`, response: opening })));
    const reply = await chat.write({ seed: seedOf(body.seed, 0) }, (events, token) => send(output.add(events, token)));
    const status = reply.finishReason === "length" ? "incomplete" : "completed";
    await send(output.end(status));
    const response = {
      ...{ ...opening, status, output: output.items, usage: usageOf(chat, reply) },
      ...(status === "completed" ? { completed_at: now() } : { incomplete_details: { reason: "max_output_tokens" } }),
    };
    await send([{ type: `response.${status}`, response }]);
    return response;
  },
});
