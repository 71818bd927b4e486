import type { ChatEvent, ChatReply, GeneratedToken } from "@offramp/text-generation";
import { z } from "zod";
import type { ChatJob } from "../chat-job.js";
import { defineRoute, type Route } from "../route.js";
import { chatRequestSchema, openChat } from "./chat-request.js";
import { logprobOf, logprobSchema } from "./logprobs.js";
import { answer, type ChoiceWriter, replySchema, type Written } from "./openai-reply.js";

const logprobsSchema = z.object({ content: z.array(logprobSchema), refusal: z.null() }).nullable();
const calledSchema = z.object({ name: z.string(), arguments: z.string() });
const callSchema = z.object({ id: z.string(), type: z.literal("function"), function: calledSchema });
const messageSchema = z.object({
  role: z.literal("assistant"),
  content: z.string().nullable().describe("Null if there are only calls"),
  reasoning_content: z.string().optional().describe("Not OpenAI's. The model's thinking"),
  tool_calls: z.array(callSchema).optional().describe("One that was cut short is left out"),
  refusal: z.null(),
});
const deltaSchema = messageSchema.partial().extend({
  tool_calls: z
    .array(callSchema.partial().extend({ index: z.int(), function: calledSchema.partial({ name: true }) }))
    .optional()
    .describe("The last may have been cut short if finish_reason is length"),
});

type Delta = z.output<typeof deltaSchema>;

function deltaOf(events: readonly ChatEvent[]): Delta {
  const delta: Delta = {};
  const calls: NonNullable<Delta["tool_calls"]> = [];
  for (const event of events) {
    if (event.type === "text") delta.content = (delta.content ?? "") + event.text;
    if (event.type === "reasoning") delta.reasoning_content = (delta.reasoning_content ?? "") + event.text;
    if (event.type === "tool-call-start")
      calls.push({ index: event.index, id: event.id, type: "function", function: { name: event.name, arguments: "" } });
    if (event.type !== "tool-call-arguments") continue;
    // Some clients take two entries of one event for two calls.
    const last = calls.at(-1);
    if (last?.index === event.index) last.function.arguments += event.text;
    else calls.push({ index: event.index, function: { arguments: event.text } });
  }
  return calls.length > 0 ? { ...delta, tool_calls: calls } : delta;
}

const endingOf = ({ generation, finishReason }: ChatReply): Omit<Written, "fields"> => ({
  generation,
  finishReason: finishReason === "tool-calls" ? "tool_calls" : finishReason,
});

function choiceWriter(chat: ChatJob, scored: boolean): ChoiceWriter {
  const logprobsOf = (tokens: readonly GeneratedToken[]): z.output<typeof logprobsSchema> =>
    scored ? { content: tokens.map((token) => logprobOf(chat.job.model.tokenizer, token)), refusal: null } : null;
  return {
    async whole(options): Promise<Written> {
      const reply = await chat.write(options);
      const content = reply.text === "" && reply.toolCalls.length > 0 ? null : reply.text;
      const message = { ...reply.message, content, refusal: null };
      return { fields: { message, logprobs: logprobsOf(reply.generation.tokens) }, ...endingOf(reply) };
    },
    async stream(options, send): Promise<Written> {
      await send({ delta: { role: "assistant", content: "", refusal: null }, logprobs: null }, []);
      const reply = await chat.write(options, async (events, token) => {
        const delta = events.length > 0 ? deltaOf(events) : { content: "" };
        if (token) await send({ delta, logprobs: logprobsOf([token]) }, [token]);
        else if (events.length > 0) await send({ delta, logprobs: null }, []);
      });
      return { fields: { delta: {}, logprobs: null }, ...endingOf(reply) };
    },
  };
}

export const chatRoute: Route = defineRoute({
  method: "POST",
  url: "/v1/chat/completions",
  summary: "Answer a conversation, through the model's chat template",
  needsChat: true,
  body: chatRequestSchema,
  replies: {
    "application/json": replySchema("chat.completion", { message: messageSchema, logprobs: logprobsSchema }),
    "text/event-stream": replySchema("chat.completion.chunk", { delta: deltaSchema, logprobs: logprobsSchema }),
  },
  async handle({ body, exchange, service }) {
    const chat = await openChat(body, exchange, service);
    return answer(chat.job, body, {
      idPrefix: "chatcmpl",
      object: { whole: "chat.completion", event: "chat.completion.chunk" },
      writerFor: () => choiceWriter(chat, body.logprobs ?? false),
    });
  },
});
