import { backendSettings, weightTypeSetting } from "@offramp/kernels/settings";
import { modelSourceSettings } from "@offramp/models/settings";
import { jsonSetting } from "@offramp/terminal";
import type { GenerationOptions } from "@offramp/text-generation";
import { engineSettings, generationSettings, silenceSetting } from "@offramp/text-generation/settings";
import { z } from "zod";

const { mode, exits, threshold, maxPending, draftLength, promptLookup } = generationSettings;
const seconds = z.number().max(86_400);

export const serveSettingsSchema = z.strictObject({
  ...modelSourceSettings,
  host: z.string().min(1).default("127.0.0.1").describe("The address to listen on; any but loopback needs a key"),
  port: z.int().min(0).max(65_535).default(8000).describe("0 takes a free one"),
  apiKey: z.string().optional().describe("What clients must send as a bearer token. Default: OFFRAMP_API_KEY, if set"),
  allowUnauthenticated: z.boolean().default(false).describe("Listen beyond loopback even with no key"),
  allowedHosts: z
    .array(z.string().min(1))
    .default([])
    .describe("Names that the Host header may give, besides this machine's own; * allows any"),
  modelName: z.string().min(1).optional().describe("The model's name in requests and replies. Default: MODEL"),
  maxQueue: z.int().min(0).default(128).describe("Most sequences that wait for a place; further requests get a 429"),
  limits: z
    .strictObject({
      bodyBytes: z
        .int()
        .min(1024)
        .default(2 ** 21)
        .describe("The largest request body"),
      tokens: z
        .int()
        .min(1)
        .optional()
        .describe(
          "Most tokens in a request, over all its prompts and choices. Default: 65,536, or the context if more",
        ),
      stallSeconds: seconds.positive().default(30).describe("How long a client may neither send nor read what is due"),
      silenceSeconds: silenceSetting,
      passSeconds: seconds
        .positive()
        .default(300)
        .describe("How long one pass may take before the engine counts as hung"),
    })
    .prefault({}),
  drainSeconds: seconds.min(0).default(20).describe("How long open requests may go on after SIGTERM or SIGINT"),
  ...{ mode, exits, threshold, maxPending, draftLength, promptLookup },
  weightType: weightTypeSetting,
  ...engineSettings,
  ...backendSettings,
  json: jsonSetting.json.describe("Print the address as JSON, and log JSON even to a terminal"),
});

export type ServeSettings = z.output<typeof serveSettingsSchema>;

/** A request's own choice of mode, threshold and exits, over the server's. A threshold alone means `early-exit`. */
export function decodingOf(
  { mode, threshold, maxPending, draftLength, promptLookup }: ServeSettings,
  asked: Pick<GenerationOptions, "mode" | "threshold" | "exits"> = {},
): GenerationOptions {
  const chosen = asked.mode ?? (asked.threshold === undefined ? mode : undefined);
  return { maxPending, draftLength, promptLookup, ...asked, mode: chosen, threshold: asked.threshold ?? threshold };
}
