// A subpath of its own, so that a command can show its help without loading the engine.
import { POOLINGS } from "@offramp/models/settings";
import { z } from "zod";
import { promptExitSettings } from "../prompt-exit-settings.js";

export const truncateSetting = z
  .boolean()
  .default(false)
  .describe("Cut an input that is longer than the model reads, and say so, instead of refusing it");

export const poolingSetting = z
  .enum(POOLINGS)
  .optional()
  .describe("How the tokens' states become one vector. Default: the model's, or mean, or lasttoken for a decoder");

/** The config keys of one call of `embed`, for any schema to spread in. */
export const embedSettings = {
  dimensions: z
    .int()
    .min(1)
    .optional()
    .describe("Keep only the first so many numbers, before any normalising, as Matryoshka models allow"),
  promptName: z
    .string()
    .optional()
    .describe("Which of the model's prompts to put before each text, such as query. Default: the model's, if any"),
  normalize: z.boolean().optional().describe("Scale each embedding to length 1. Default: as the model does"),
  truncate: truncateSetting,
};

/** The same for `rerank`. */
export const rerankSettings = {
  topN: z.int().min(1).optional().describe("Give only this many of the best documents"),
  maxDocumentTokens: z.int().min(1).optional().describe("Read only the first so many tokens of each document"),
  truncate: truncateSetting,
  ...promptExitSettings,
};
