// What `embed`, `rerank` and `classify` share.
import { formatCount } from "@offramp/base";
import { backendSettings, weightTypeSetting } from "@offramp/kernels/settings";
import { BACKEND_FLAGS, MODEL_SOURCE_FLAGS } from "@offramp/terminal";
import { z } from "zod";
import { COMMON_FLAGS } from "./unused-settings.js";

export const encoderSettings = {
  encoding: z.string().optional().describe("The encoding of that file, such as windows-1252. Default: UTF-8"),
  weightType: weightTypeSetting,
  ...backendSettings,
  json: z.boolean().default(false).describe("Print JSON Lines even to a terminal"),
};

export const ENCODER_INPUT_FLAGS: Readonly<Record<string, string>> = {
  "--prompts FILE": "prompts",
  "--encoding NAME": "encoding",
  "--truncate": "truncate",
  ...MODEL_SOURCE_FLAGS,
};

export const ENCODER_GENERAL_FLAGS: Readonly<Record<string, string>> = {
  "--weight-type TYPE": "weightType",
  ...BACKEND_FLAGS,
  ...COMMON_FLAGS,
};

/** A file's texts, and what a message calls each. */
export async function readTexts(
  file: string,
  encoding: string | undefined,
): Promise<{ texts: string[]; names: string[] }> {
  const prompts = await (await import("@offramp/data")).readPrompts(file, encoding);
  return { texts: prompts.map(({ text }) => text), names: prompts.map(({ line }) => `${file}, line ${line}`) };
}

export function describeCuts(truncated: readonly number[], names: readonly string[]): string {
  const others = truncated.length > 1 ? ` and ${formatCount(truncated.length - 1)} more` : "";
  return `Cut short: ${names[truncated[0] as number]}${others}.`;
}
