// What the requests for completions and for chat completions share.
import { createHash } from "node:crypto";
import { type GenerationOptions, generationSettings } from "@offramp/text-generation/internal";
import { z } from "zod";
import { HttpError } from "../errors.js";
import { decodingOf } from "../job.js";
import { LONGEST_STOP, MOST_BIASES, MOST_CHOICES, MOST_LAYERS, MOST_STOPS } from "../limits.js";
import type { Service } from "../service.js";
import { checkModelName } from "./models.js";
import { wholeNumbers } from "./whole-numbers.js";

export const modeSchema = generationSettings.mode.unwrap();
export const tokenCount = z.int().min(0).nullish();

/** A parameter that is taken only with the value that asks for nothing. */
export const onlyAs = <Value extends string | boolean>(
  ...values: [Value, ...Value[]]
): z.ZodType<Value | null | undefined> =>
  z.literal(values, `this server supports only ${values.map((value) => JSON.stringify(value)).join(" or ")}`).nullish();

const penalty = z.number().min(-2).max(2).nullish();
const stopString = z.string().min(1).max(LONGEST_STOP);
const stopRule = `give up to ${MOST_STOPS} strings of 1 to ${LONGEST_STOP} characters`;

export const sharedFields = {
  model: z.string().nullish().describe("The name that /v1/models gives"),
  n: z.int().min(1).max(MOST_CHOICES).nullish(),
  temperature: z.number().min(0).max(2).nullish().describe("Default: 1"),
  top_p: z.number().min(0).max(1).nullish(),
  presence_penalty: penalty,
  frequency_penalty: penalty,
  logit_bias: generationSettings.logitBias
    .unwrap()
    .refine((biases) => Object.keys(biases).length <= MOST_BIASES, `give at most ${MOST_BIASES} tokens`)
    .nullish(),
  stop: z.union([stopString, z.array(stopString).max(MOST_STOPS)], stopRule).nullish(),
  seed: z.number().refine(Number.isInteger, "give a whole number").nullish(),
  stream: z.boolean().nullish(),
  stream_options: z
    .strictObject({ include_usage: z.boolean().nullish(), include_obfuscation: onlyAs(false) })
    .nullish(),
  user: z.string().nullish().describe("Has no effect on the reply, and is not kept"),
  top_k: z.int().min(-1).nullish().describe("Not OpenAI's. 0 and -1 are all tokens"),
  min_p: z.number().min(0).max(1).nullish().describe("Not OpenAI's"),
  repetition_penalty: generationSettings.repetitionPenalty.unwrap().nullish().describe("Not OpenAI's"),
  ignore_eos: z.boolean().nullish().describe("Not OpenAI's"),
  exit: z
    .strictObject({
      mode: modeSchema.nullish(),
      threshold: z.number().min(0).nullish().describe("For early-exit, which it implies"),
      layers: wholeNumbers({ most: MOST_LAYERS }).nullish().describe("The exits to use. Default: all"),
    })
    .nullish()
    .describe("How to use the model's exits. Default: as the server was started"),
};

export type SharedFields = z.output<z.ZodObject<typeof sharedFields>>;

export function optionsOf(body: SharedFields, service: Service): GenerationOptions {
  const { exit } = body;
  checkModelName(body.model, service);
  if (body.stream_options && !body.stream)
    throw new HttpError(400, "stream_options needs stream to be true.", { param: "stream_options" });
  if (exit?.mode && exit.mode !== "early-exit" && typeof exit.threshold === "number")
    throw new HttpError(400, "exit.threshold is for the mode early-exit.", { param: "exit.threshold" });
  const decoding = decodingOf(service.settings, {
    mode: exit?.mode ?? undefined,
    threshold: exit?.threshold ?? undefined,
    exits: exit?.layers ?? undefined,
  });
  if (decoding.mode === "full" && decoding.exits?.length)
    throw new HttpError(400, "The mode full uses no exits. Leave out exit.layers.", { param: "exit.layers" });
  if (decoding.mode === "early-exit" && decoding.exits?.length === 0)
    throw new HttpError(400, "The mode early-exit needs an exit. Leave out exit.layers to use all.", {
      param: "exit.layers",
    });
  const { vocabSize } = service.supervisor.model.tokenizer;
  if (Object.keys(body.logit_bias ?? {}).some((id) => Number(id) >= vocabSize))
    throw new HttpError(400, `logit_bias: token ids are below ${vocabSize}.`, { param: "logit_bias" });
  return {
    ...decoding,
    temperature: body.top_p === 0 ? 0 : (body.temperature ?? 1),
    topP: body.top_p || undefined,
    topK: Math.max(0, body.top_k ?? 0),
    minP: body.min_p ?? undefined,
    repetitionPenalty: body.repetition_penalty ?? undefined,
    presencePenalty: body.presence_penalty ?? undefined,
    frequencyPenalty: body.frequency_penalty ?? undefined,
    logitBias: body.logit_bias ?? undefined,
    stop: [body.stop ?? []].flat(),
    ignoreEos: body.ignore_eos ?? undefined,
  };
}

/** A prompt's first choice has the seed itself, where `generate` could take it. No other repeats a nearby seed's. */
export function seedOf(seed: number | null | undefined, sample: number): number | undefined {
  if (typeof seed !== "number") return undefined;
  if (sample === 0 && seed >= 0 && Number.isSafeInteger(seed)) return seed;
  return createHash("sha256").update(`${seed} ${sample}`).digest().readUIntBE(0, 6);
}
