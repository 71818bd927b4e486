import { parseOrRefuse } from "@offramp/base";
import { z } from "zod";

const fraction = z.number().min(0).lt(1);

export const lossScaleSchema = z.strictObject({
  initial: z
    .number()
    .min(1)
    .max(2 ** 32)
    .default(2 ** 16)
    .describe("For fp16: what the loss is multiplied by at first"),
  window: z.int().min(1).default(1000).describe("Steps without an overflow after which the scale doubles"),
  hysteresis: z.int().min(1).default(2).describe("Overflows that it takes to halve a scale that has just been raised"),
});

export const optimizerSettingsSchema = z.strictObject({
  kind: z
    .enum(["muon", "adamw"])
    .default("muon")
    .describe("muon updates the layers' matrices, and leaves embeddings, norms and biases to AdamW"),
  lr: z
    .number()
    .positive()
    .optional()
    .describe(
      "Peak learning rate. Default: 3e-3 for muon and 2e-3 for adamw at width 256, and less in proportion above",
    ),
  schedule: z
    .enum(["cosine", "linear", "constant", "wsd"])
    .default("cosine")
    .describe("What follows the warm-up; wsd holds the peak and then decays linearly"),
  warmupSteps: z.int().min(0).optional().describe("Steps of linear warm-up. Default: a tenth of the run, at most 2000"),
  finalLrRatio: z.number().min(0).max(1).default(0.1).describe("The last step's learning rate over the peak"),
  decayFraction: z.number().gt(0).max(1).default(0.2).describe("The share of the run over which wsd decays"),
  weightDecay: z.number().min(0).default(0.1).describe("Decoupled weight decay; never on norms or biases"),
  clipNorm: z.number().min(0).default(1).describe("Limit on the global gradient norm; 0 turns clipping off"),
  beta1: fraction.default(0.9).describe("AdamW's decay of the mean"),
  beta2: fraction.default(0.95).describe("AdamW's decay of the variance"),
  epsilon: z.number().positive().default(1e-8).describe("Added to AdamW's denominator"),
  momentum: fraction.default(0.95).describe("Muon's momentum"),
  lossScale: lossScaleSchema.optional(),
});

export type OptimizerConfig = z.output<typeof optimizerSettingsSchema> & { lr: number; warmupSteps: number };

/** Fills in the defaults, and refuses bad values. Without `warmupSteps` there is no warm-up. */
export function resolveOptimizerConfig(
  settings: z.input<typeof optimizerSettingsSchema> & { lr: number },
): OptimizerConfig {
  const data = parseOrRefuse(optimizerSettingsSchema.required({ lr: true }), settings);
  return { ...data, warmupSteps: data.warmupSteps ?? 0 };
}
