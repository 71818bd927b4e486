// A subpath of its own, so that a command can show its help without loading the models' code.
import { z } from "zod";

/** As sentence-transformers names them, and in the order in which it puts several side by side. */
export const POOLINGS = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"] as const;

/** The config keys that name a model, for any schema to spread in. */
export const modelSourceSettings = {
  model: z.string().min(1).describe("A run folder, a model folder, a GGUF file or a Hugging Face id"),
  checkpoint: z
    .union([z.enum(["last", "best"]), z.int().min(0)])
    .optional()
    .describe("Of a run: the last, the one with the lowest validation loss, or a step. Default: the last"),
  base: z.string().min(1).optional().describe("Of tuned exits: where their base model is. Default: where it was"),
  cacheDir: z.string().min(1).optional().describe("Holds downloads and packed weights. Default: the user's caches"),
};
