import { z } from "zod";
import { WEIGHT_TYPES } from "./decoding.js";

/** The config keys that choose a backend, for any schema to spread in. */
export const backendSettings = {
  backend: z
    .enum(["native", "torch", "tensorflow", "reference"])
    .optional()
    .describe("What runs the model. Default: native, or tensorflow with `device` cuda"),
  device: z
    .enum(["auto", "cpu", "cuda"])
    .default("auto")
    .describe("auto takes a GPU if the tensorflow backend finds one; cuda without one is an error"),
  threads: z
    .int()
    .min(1)
    .max(1024)
    .optional()
    .describe("CPU threads, for each rank. Default: all that this process may use, shared out"),
};

export const weightTypeSetting = z
  .enum(WEIGHT_TYPES)
  .optional()
  .describe("What weights are rounded to as they load. Default: int8 on the native backend, and fp32 on the others");
