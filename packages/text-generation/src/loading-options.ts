// The options that every kind of model is loaded with.
import { type BackendOptions, backendSettings, weightTypeSetting } from "@offramp/kernels";
import type { LocateOptions } from "@offramp/models";
import { modelSourceSettings } from "@offramp/models/settings";
import { z } from "zod";
import { silenceSetting } from "./settings.js";

export type LoadingOptions = Omit<BackendOptions, "precision"> &
  Omit<LocateOptions, "tokenizerOnly"> & {
    /** Runs the model in a child process and not a thread, so that a crash there leaves this process running. */
    readonly isolate?: boolean | undefined;
    /** How long a child process may not run at all, as after SIGSTOP, before its requests fail. Default: 10. */
    readonly silenceSeconds?: number | undefined;
  };

export const backendSchema = z.object({
  ...backendSettings,
  weightType: weightTypeSetting,
  localRank: z.int().min(0).optional(),
});

const hook = <Name extends "onNotice" | "onDownload">(): z.ZodOptional<z.ZodType<LocateOptions[Name]>> =>
  z.custom<LocateOptions[Name]>((value) => typeof value === "function", "give a function").optional();

export const loadingSchema = z.strictObject({
  ...z.object(modelSourceSettings).omit({ model: true }).shape,
  ...backendSchema.shape,
  isolate: z.boolean().optional(),
  silenceSeconds: silenceSetting,
  signal: z.instanceof(AbortSignal).optional(),
  onNotice: hook<"onNotice">(),
  onDownload: hook<"onDownload">(),
});
