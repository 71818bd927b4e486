import type { TransformerConfig } from "@offramp/transformer";
import { z } from "zod";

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
  /** Whether this family can express the config. */
  describes(config: TransformerConfig): boolean;
  /** Reads config.json. A field that changes the arithmetic is honoured or refused, never ignored. */
  readonly schema: z.ZodType<TransformerConfig>;
  toJson(config: TransformerConfig): Record<string, unknown>;
  /** Starts every name but the output matrix's. Files saved from a model without its head lack it. */
  readonly prefix: string;
  /** `module` is a parameter's name without ".weight" or ".bias", and with "N" for its layer's number. */
  readonly modules: Readonly<Record<string, Placement>>;
}

export const size = z.int().min(1);

/** A field that we can read only at its default. */
export function fixed(value: boolean | null): z.ZodType {
  return z.literal(value, `only ${value} is supported`).optional();
}

export const ACTIVATION_NAMES: Readonly<Record<TransformerConfig["activation"], string>> = {
  gelu: "gelu",
  "gelu-tanh": "gelu_new",
  relu: "relu",
  silu: "silu",
};

const ACTIVATIONS = {
  gelu: "gelu",
  gelu_new: "gelu-tanh",
  gelu_pytorch_tanh: "gelu-tanh",
  relu: "relu",
  silu: "silu",
  swish: "silu",
} as const;

export const activation: z.ZodType<TransformerConfig["activation"]> = z
  .enum(Object.keys(ACTIVATIONS) as (keyof typeof ACTIVATIONS)[])
  .transform((name) => ACTIVATIONS[name]);
