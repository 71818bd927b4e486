// A subpath of its own, so that a command can show its help without loading what calibrates.
import { backendSettings } from "@offramp/kernels/settings";
import { modelSourceSettings } from "@offramp/models/settings";
import { dataSettings, exampleSettings } from "@offramp/trainer/settings";
import { z } from "zod";

/** The weight types that can be calibrated. */
export const CALIBRATED_TYPES = ["int4", "int5", "int6", "int8"] as const;
export type CalibratedType = (typeof CALIBRATED_TYPES)[number];

export const quantizeSettingsSchema = z.strictObject({
  ...modelSourceSettings,
  weightType: z.enum(CALIBRATED_TYPES).describe("What the weights are rounded to"),
  out: z.string().min(1).describe("The folder to write, which must be absent or empty unless it is being resumed"),
  minutes: z.number().positive().default(10).describe("Most time to take, with the report but without any download"),
  tokens: z.int().min(32).max(262_144).default(65_536).describe("Most tokens to calibrate on, if there is time"),
  seed: z.int().min(0).default(0).describe("Decides the model's own text, or which parts of the data are read"),
  ...dataSettings,
  data: dataSettings.data
    .optional()
    .describe("Text, or prompts and replies, to calibrate on. Default: the model's own"),
  valData: dataSettings.data.optional().describe("Text for the report. Default: a part of the data, held out"),
  ...exampleSettings,
  seqLength: z
    .int()
    .min(8)
    .max(512)
    .default(256)
    .describe("Most tokens in a sequence, if the model's context has room"),
  backend: z.enum(["native"]).default("native").describe("Only the native backend calibrates"),
  threads: backendSettings.threads.describe("CPU threads. Default: all that this process may use"),
});

export type QuantizeSettings = z.input<typeof quantizeSettingsSchema>;
export type QuantizeConfig = z.output<typeof quantizeSettingsSchema>;
