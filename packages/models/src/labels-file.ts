// The labels that a model was fine-tuned to reply with, and how it was asked for them.
import { join } from "node:path";
import { checkFormatVersion } from "@offramp/base";
import { z } from "zod";
import { type ModelFiles, writeJson } from "./model-files.js";
import { type JsonObject, jsonObject, parseFile } from "./settings-json.js";

/** Many repositories have a labels.json of their own. */
export const LABELS_FILE = "offramp_labels.json";
const FORMAT_VERSION = 1;

export interface Labels {
  /** As they were taught. Those that differ only in the white space around them are one label. */
  readonly replies: readonly string[];
  readonly format: "chat" | "completion";
  /** Each of these two is there only if every example had the same. */
  readonly system?: string | undefined;
  readonly chatVariables?: JsonObject | undefined;
  readonly specialTokens?: "text" | "tokens" | undefined;
}

const schema: z.ZodType<Labels> = z.object({
  replies: z.array(z.string().regex(/\S/, "it is empty")).min(2),
  format: z.enum(["chat", "completion"]),
  system: z.string().optional(),
  chatVariables: jsonObject.optional(),
  specialTokens: z.enum(["text", "tokens"]).optional(),
});

/** A label that was taught with and without white space around it is one choice. */
export const choicesOf = ({ replies }: Pick<Labels, "replies">): string[] =>
  [...new Set(replies.map((reply) => reply.trim()))].sort();

export async function readLabels(files: ModelFiles): Promise<Labels | undefined> {
  if (!files.has(LABELS_FILE)) return undefined;
  const [path, json] = [join(files.folder, LABELS_FILE), await files.json(LABELS_FILE, jsonObject)];
  checkFormatVersion(path, json.formatVersion, FORMAT_VERSION);
  return parseFile(schema, json, path);
}

export async function writeLabels(folder: string, labels: Labels | undefined): Promise<void> {
  if (labels) await writeJson(join(folder, LABELS_FILE), { formatVersion: FORMAT_VERSION, ...labels });
}
