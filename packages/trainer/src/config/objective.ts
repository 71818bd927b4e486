import { refuseIf } from "@offramp/base";
import type { TransformerConfig } from "@offramp/transformer";
import { z } from "zod";

const weight = z.number().min(0);

export const blanksSchema = z.strictObject({
  short: weight.default(0.5).describe("For GLM: the weight of batches with short spans, [MASK]"),
  sentence: weight.default(0.3).describe("For GLM: that of batches with whole sentences, [sMASK]"),
  long: weight.default(0.2).describe("For GLM: that of batches with one long span, [gMASK]"),
  leastLong: z
    .number()
    .min(0)
    .max(1)
    .default(0.25)
    .describe("For GLM: the least share of a sample that a long span takes"),
});

/** The config keys that say how text becomes samples. */
export const objectiveSettings = {
  resets: z
    .strictObject({
      attention: z.boolean().default(false).describe("A token attends only to its own document"),
      positions: z.boolean().default(false).describe("Each document's positions start at 0"),
    })
    .optional(),
  blanks: blanksSchema.optional(),
};
export type ObjectiveConfig = z.output<z.ZodObject<typeof objectiveSettings>>;

export function checkObjective({ resets, blanks }: ObjectiveConfig, { objective }: TransformerConfig): void {
  refuseIf(
    resets && objective !== "next-token",
    "GLM and BERT lay out their own samples, so `resets` do not apply. Leave them out.",
  );
  refuseIf(
    blanks && blanks.short + blanks.sentence + blanks.long === 0,
    "One of `blanks.short`, `blanks.sentence` and `blanks.long` must be above 0.",
  );
}
