import { z } from "zod";

/** The config keys that choose a backend, for any schema to spread in. */
export const backendSettings = {
  backend: z
    .enum(["native", "tensorflow", "reference"])
    .optional()
    .describe("What runs the model. Default: native, or tensorflow with --device cuda"),
  device: z
    .enum(["auto", "cpu", "cuda"])
    .default("auto")
    .describe("auto takes a GPU if the tensorflow backend finds one; cuda without one is an error"),
  threads: z.int().min(1).max(1024).optional().describe("CPU threads. Default: all that this process may use"),
};
