import { backendSettings, weightTypeSetting } from "@offramp/kernels";
import { modelSourceSettings } from "@offramp/models";
import { jsonSetting } from "@offramp/terminal";
import { engineSettings, generationSettings } from "@offramp/text-generation/settings";
import { z } from "zod";

export const generateSchema = z.strictObject({
  ...modelSourceSettings,
  prompt: z.string().optional().describe("The text to continue. An empty one, or none, starts a new document"),
  prompts: z
    .string()
    .min(1)
    .optional()
    .describe('A JSON Lines file with a {"prompt": …} on each line; they run as a batch'),
  encoding: z.string().optional().describe("The encoding of that file, such as windows-1252. Default: UTF-8"),
  chat: z.boolean().default(false).describe("Send each prompt as a user's message, through the model's chat template"),
  system: z.string().optional().describe("A system message to put first, with --chat"),
  ...generationSettings,
  weightType: weightTypeSetting,
  ...engineSettings,
  ...backendSettings,
  ...jsonSetting,
});

export type GenerateConfig = z.output<typeof generateSchema>;
