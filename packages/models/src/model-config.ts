import { join } from "node:path";
import { InputError } from "@offramp/base";
import type { TransformerConfig } from "@offramp/transformer";
import { z } from "zod";
import { type Family, fixed } from "./families/family.js";
import { FAMILIES } from "./families/index.js";
import { type JsonObject, jsonObject, type ModelFiles, parseFile } from "./model-files.js";

export interface ModelConfig {
  readonly family: Family;
  readonly config: TransformerConfig;
  /** All of config.json, with each field under its usual name. */
  readonly json: JsonObject;
}

/** A field that must be absent, null or empty. */
function unused(reason: string): z.ZodType {
  const isEmpty = (value: unknown): boolean => typeof value === "object" && Object.keys(value ?? {}).length === 0;
  return z.unknown().refine(isEmpty, reason).optional();
}

const QUANTIZED = "quantized weights cannot be read, so use the original, which Offramp quantizes as it loads";

const identitySchema = z.object({
  model_type: z.string().nullish(),
  architectures: z.array(z.string()).nullish(),
});

/** What transformers honours in a model of any family, and we do not. */
const unsupportedSchema = z.object({
  auto_map: unused("the model is defined by its own code, which Offramp never runs"),
  quantization_config: unused(QUANTIZED),
  compression_config: unused(QUANTIZED),
  pruned_heads: unused("pruned heads are not supported"),
  per_layer_config: unused("layers that differ from each other are not supported"),
  attention_chunk_size: unused("chunked attention is not supported"),
  configuration_files: unused("only config.json is read"),
  transformers_weights: unused("only model.safetensors, or the shards in its index, are read"),
  is_causal: fixed(true),
  is_encoder_decoder: fixed(false),
});

function familyNamedIn(json: JsonObject, path: string): Family {
  const { model_type: modelType, architectures } = parseFile(identitySchema, json, path);
  // The first Llama conversions wrote LLaMAForCausalLM.
  const classes = (architectures ?? []).map((name) => name.toLowerCase());
  const isListed = (family: Family): boolean => family.classes.some((name) => classes.includes(name.toLowerCase()));
  const family = FAMILIES.find(modelType ? (candidate) => candidate.modelType === modelType : isListed);
  const listed = `the architectures ${JSON.stringify(architectures)}`;
  if (!family) {
    const unnamed = classes.length > 0 ? listed : "no model_type";
    const known = FAMILIES.map((candidate) => candidate.modelType).join(", ");
    throw new InputError(
      `${path} has ${modelType ? `the model_type ${JSON.stringify(modelType)}` : unnamed}. ` +
        `Use a model of a type that Offramp reads: ${known}.`,
    );
  }
  if (classes.length > 0 && !isListed(family)) {
    throw new InputError(`${path} has ${listed}, not a language model. Use a ${family.classes[0]}.`);
  }
  return family;
}

export async function readModelConfig(files: ModelFiles): Promise<ModelConfig> {
  const path = join(files.folder, "config.json");
  const written = await files.json("config.json", jsonObject);
  const family = familyNamedIn(written, path);
  parseFile(unsupportedSchema, written, path);
  const json = family.respell?.(written) ?? written;
  return { family, json, config: parseFile(family.schema, json, path) };
}

/** The fields by which transformers chooses a model's class. */
export function identityOf({ modelType, classes, classOf }: Family, config: TransformerConfig): JsonObject {
  return { model_type: modelType, architectures: [classOf?.(config) ?? classes[0]] };
}
