import { z } from "zod";

export const calibrationSettingsSchema = z.strictObject({
  disagreement: z
    .number()
    .min(0)
    .max(1)
    .default(0.05)
    .describe("The share of all tokens that may differ from the full model's in early-exit mode"),
  tokens: z.int().min(1).default(8192).describe("The threshold is found on at most this many held-out tokens"),
  measureSeconds: z
    .number()
    .min(0)
    .default(20)
    .describe("About the longest time to spend measuring the speed of each decoding mode, in all; 0 skips it"),
});
export type CalibrationSettings = z.output<typeof calibrationSettingsSchema>;
