import { isCount } from "@offramp/base";
import { z } from "zod";
import { MOST_INPUTS } from "../limits.js";
import { defineRoute, type Route } from "../route.js";
import { mostTokens } from "../service.js";
import { Task } from "../task.js";
import { sharedFields } from "./openai-request.js";
import { ignoredFields } from "./other-fields.js";

type Input = string | number[];

const isIds = (value: unknown): value is number[] => Array.isArray(value) && value.length > 0 && value.every(isCount);
const isInput = (value: unknown): value is Input => typeof value === "string" || isIds(value);
const isBatch = (value: unknown): boolean =>
  Array.isArray(value) && value.length > 0 && value.length <= MOST_INPUTS && value.every(isInput);

const ONE_INPUT = [{ type: "string" }, { type: "array", items: { type: "integer", minimum: 0 }, minItems: 1 }];

const requestSchema = z.strictObject({
  ...ignoredFields(["user", "keep_alive"]),
  model: sharedFields.model,
  input: z
    .custom<Input | Input[]>(
      (value) => isInput(value) || isBatch(value),
      `give a text, a list of token ids, or a list of 1 to ${MOST_INPUTS} of those`,
    )
    .meta({
      anyOf: [...ONE_INPUT, { type: "array", items: { anyOf: ONE_INPUT }, minItems: 1, maxItems: MOST_INPUTS }],
    }),
  dimensions: z.int().min(1).nullish(),
  encoding_format: z.enum(["float", "base64"]).nullish(),
  truncate: z.boolean().nullish().describe("Not OpenAI's. Cuts an input that is too long, instead of refusing it"),
  prompt_name: z
    .string()
    .max(256)
    .nullish()
    .describe("Not OpenAI's. Which of the model's prompts goes before each text"),
  normalize: z.boolean().nullish().describe("Not OpenAI's. Default: as the model does"),
});

export const truncatedSchema = z.literal(true).optional().describe("Only if the input was cut");

const replySchema = z.object({
  object: z.literal("list"),
  model: z.string(),
  data: z.array(
    z.object({
      object: z.literal("embedding"),
      index: z.int(),
      embedding: z.union([z.array(z.number()), z.string().describe("Little-endian fp32, in base64")]),
      truncated: truncatedSchema,
    }),
  ),
  usage: z.object({ prompt_tokens: z.int(), total_tokens: z.int() }),
});

export const embeddingsRoute: Route = defineRoute({
  method: "POST",
  url: "/v1/embeddings",
  summary: "Give a vector for each text",
  kinds: ["embedder"],
  body: requestSchema,
  replies: { "application/json": replySchema },
  async handle({ body, exchange, service }): Promise<z.output<typeof replySchema>> {
    const { input, encoding_format: format } = body;
    const fields = { prompt: "input", dimensions: "dimensions", promptName: "prompt_name", truncate: "truncate: true" };
    const task = new Task(service, exchange, { sequences: 1, fields });
    const { embeddings, tokens, truncated } = await task.run(({ embedder }, signal) =>
      embedder.embed(isInput(input) ? [input] : input, {
        dimensions: body.dimensions ?? undefined,
        promptName: body.prompt_name ?? undefined,
        normalize: body.normalize ?? undefined,
        truncate: body.truncate ?? undefined,
        mostTokens: mostTokens(service),
        signal,
      }),
    );
    task.count(tokens);
    const data = embeddings.map((vector, index) => ({
      object: "embedding" as const,
      index,
      embedding: format === "base64" ? Buffer.from(vector.buffer).toString("base64") : Array.from(vector),
      truncated: truncated.includes(index) || undefined,
    }));
    return { object: "list", model: service.modelName, data, usage: { prompt_tokens: tokens, total_tokens: tokens } };
  },
});
