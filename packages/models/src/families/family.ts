import type { Activation } from "@offramp/kernels";
import type { TransformerConfig } from "@offramp/transformer";
import { z } from "zod";
import type { JsonObject } from "../model-files.js";

/** Where one of our parameters lies in a safetensors file. */
export interface Placement {
  /** One name, or a name for each of the parameter's row blocks. */
  readonly names: readonly string[];
  /** Whether the file holds it as [inputs, outputs]. */
  readonly transposed?: boolean;
}

/** How transformers spells one architecture. */
export interface Family {
  /** `model_type` in config.json. */
  readonly modelType: string;
  /** The class with the language-model head, and then others whose files it reads. */
  readonly classes: readonly [string, ...string[]];
  /** The class to write, if not the first. */
  classOf?(config: TransformerConfig): string;
  /** Gives the fields of config.json that have several names their usual one. */
  respell?(json: JsonObject): JsonObject;
  /** Reads config.json. A field that changes the arithmetic is honoured or refused, never ignored. */
  readonly schema: z.ZodType<TransformerConfig>;
  toJson(config: TransformerConfig): JsonObject;
  /** The field of config.json that counts the layers. */
  readonly layersField: string;
  /** Starts every name but the output matrix's. Files saved from a model without its head lack it. */
  readonly prefix: string;
  /** What older files call a tensor. */
  formerName?(name: string): string;
  /** Matches tensors that change no logit, such as those that follow from the config. */
  readonly buffers: RegExp;
  /** `module` is a parameter's name without ".weight" or ".bias", and with "N" for its layer's number. */
  readonly modules: Readonly<Record<string, Placement>>;
}

export const size = z.int().min(1);

/** The limit is far beyond any real model. It keeps a damaged config from filling the memory with empty layers. */
export const layerCount = size.max(4096, "no model has so many layers");

/** A field that we can read only at its default. */
export function fixed(value: boolean | number): z.ZodOptional {
  return z.literal(value, `only ${value} is supported`).nullish();
}

/** Fails a schema's transform because of one field. */
export function refuse(context: z.RefinementCtx, field: string, message: string): never {
  context.addIssue({ code: "custom", path: [field], message });
  return z.NEVER;
}

export const ACTIVATION_NAMES: Readonly<Record<Activation["kind"], string>> = {
  gelu: "gelu",
  "gelu-tanh": "gelu_new",
  relu: "relu",
  silu: "silu",
};

const ACTIVATIONS = {
  gelu: "gelu",
  gelu_new: "gelu-tanh",
  gelu_fast: "gelu-tanh",
  gelu_python: "gelu",
  gelu_pytorch_tanh: "gelu-tanh",
  relu: "relu",
  silu: "silu",
  swish: "silu",
} as const;

export const activation: z.ZodType<Activation["kind"]> = z
  .enum(Object.keys(ACTIVATIONS) as (keyof typeof ACTIVATIONS)[])
  .transform((name) => ACTIVATIONS[name]);
