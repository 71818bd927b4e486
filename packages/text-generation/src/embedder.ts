import { isCount, parseOrRefuse, refuseIf } from "@offramp/base";
import type { LocatedModel } from "@offramp/models";
import { z } from "zod";
import { embedSettings, poolingSetting } from "./encoder/settings.js";
import { callOptions, type Encoder, type EncoderOptions, listOf, openEncoder, type Usage } from "./encoder-link.js";
import { loadingSchema } from "./loading-options.js";

const optionsSchema = loadingSchema.extend({ pooling: poolingSetting });
const embedSchema = z.strictObject({ ...embedSettings, ...callOptions });

export type EmbedderOptions = EncoderOptions & { readonly pooling?: z.input<typeof poolingSetting> };
export type EmbedOptions = z.input<typeof embedSchema>;

/** An input is a text, or token ids, which are read as they are. */
type Inputs = string | readonly (string | readonly number[])[];

export interface Embeddings extends Usage {
  /** One for each input, in their order. */
  readonly embeddings: Float32Array[];
}

export interface Embedder extends Encoder {
  /** Of an embedding, unless a call asks for another number. */
  readonly dimensions: number;
  /** By name: what `promptName` can put before a text. */
  readonly prompts: Readonly<Record<string, string>>;
  embed(inputs: Inputs, options?: EmbedOptions): Promise<Embeddings>;
  /** Throws what `embed` would for these inputs, and counts their tokens, without running the model. */
  check(inputs: Inputs, options?: EmbedOptions): Promise<Usage>;
}

const isInput = (input: unknown): boolean =>
  typeof input === "string" || (Array.isArray(input) && input.every(isCount));

const inputsIn = (inputs: Inputs): (string | number[])[] => listOf(inputs, isInput, "a text or a list of token ids");

function scaleToUnit(vector: Float32Array): void {
  let squares = 0;
  for (let at = 0; at < vector.length; at++) squares += (vector[at] as number) ** 2;
  // The floor is PyTorch's.
  const length = Math.max(Math.sqrt(squares), 1e-12);
  for (let at = 0; at < vector.length; at++) (vector[at] as number) /= length;
}

/** Opens a sentence encoder, or a decoder that pools, from a folder or a Hugging Face id. */
export async function loadEmbedder(model: LocatedModel, options: EmbedderOptions = {}): Promise<Embedder> {
  const { encoder, facts, check, read } = await openEncoder(model, "embedder", parseOrRefuse(optionsSchema, options));
  const { width, prompts, pooling, statesPooling, normalizes } = facts;
  if (!statesPooling && !options.pooling) {
    options.onNotice?.(
      `${model} has no modules.json of sentence-transformers, so it may not have been trained for embeddings. Its ` +
        `\`pooling\` is taken to be ${pooling}.`,
    );
  }
  const usual = Math.min(width, facts.dimensions ?? width);
  function settingsIn(given: EmbedOptions = {}): z.output<typeof embedSchema> & { noun: string } {
    const settings = parseOrRefuse(embedSchema, given);
    refuseIf(
      (settings.dimensions ?? 0) > width,
      `The model's embeddings have ${width} numbers, so \`dimensions\` cannot be more.`,
    );
    return { ...settings, noun: "Input" };
  }
  return {
    ...{ ...encoder, dimensions: usual, prompts },
    check: async (inputs, given) => check(inputsIn(inputs), settingsIn(given)),
    async embed(inputs: Inputs, given?: EmbedOptions): Promise<Embeddings> {
      const { dimensions = usual, normalize = normalizes, ...settings } = settingsIn(given);
      const { vectors, usage } = await read(inputsIn(inputs), settings);
      const embeddings = dimensions < width ? vectors.map((vector) => vector.slice(0, dimensions)) : vectors;
      if (normalize) embeddings.forEach(scaleToUnit);
      return { embeddings, ...usage };
    },
  };
}
