import { type TextGenerator, UNFILTERED } from "@offramp/text-generation";
import { z } from "zod";
import { HttpError } from "../errors.js";
import { defineRoute, type Route } from "../route.js";
import type { Service } from "../service.js";

const modelSchema = z.strictObject({
  ...{ id: z.string(), object: z.literal("model"), created: z.int(), owned_by: z.string() },
  max_model_len: z.int().describe("The context, in tokens"),
  chat: z.boolean().describe("Whether it has a chat template"),
  sampling: z
    .object({
      temperature: z.number(),
      top_p: z.number(),
      top_k: z.int(),
      min_p: z.number(),
      repetition_penalty: z.number(),
    })
    .describe("For requests that give none"),
  exit: z.object({
    mode: z.string().describe("For requests that name none"),
    threshold: z.number().nullable().describe("For early-exit requests that give none"),
    layers: z.array(z.int()),
    drafter: z.int().nullable().describe("The layer among those whose head can draft but not emit"),
  }),
});

/** A request need not name the model, as there is only one. */
export function checkModelName(name: string | null | undefined, { modelName }: Service): void {
  if (!name || name === modelName) return;
  throw new HttpError(404, `This server has no model of that name. Its model is ${JSON.stringify(modelName)}.`, {
    param: "model",
    code: "model_not_found",
  });
}

/** The model's own settings, or else OpenAI's. */
export function samplingOf({ defaults }: TextGenerator): z.output<typeof modelSchema>["sampling"] {
  const { temperature = 1, topP, topK, minP, repetitionPenalty } = { ...UNFILTERED, ...defaults };
  return { temperature, top_p: topP, top_k: topK, min_p: minP, repetition_penalty: repetitionPenalty };
}

function describeModel({ modelName, startedAt, settings, supervisor }: Service): z.output<typeof modelSchema> {
  const { generator, tokenizer, decoding } = supervisor.model;
  return {
    ...{ id: modelName, object: "model", created: startedAt, owned_by: "offramp" },
    max_model_len: generator.contextLength,
    chat: tokenizer.hasChatTemplate,
    sampling: samplingOf(generator),
    exit: {
      mode: decoding.mode,
      threshold: settings.threshold ?? generator.threshold ?? null,
      layers: [...generator.exits],
      drafter: generator.drafter ?? null,
    },
  };
}

export const modelRoutes: readonly Route[] = [
  defineRoute({
    method: "GET",
    url: "/v1/models",
    summary: "List the one model",
    replies: { "application/json": z.object({ object: z.literal("list"), data: z.array(modelSchema) }) },
    handle: ({ service }) => ({ object: "list", data: [describeModel(service)] }),
  }),
  defineRoute({
    method: "GET",
    url: "/v1/models/*",
    summary: "Describe the model",
    replies: { "application/json": modelSchema },
    handle({ exchange, service }) {
      checkModelName((exchange.reply.request.params as Record<string, string>)["*"], service);
      return describeModel(service);
    },
  }),
];
