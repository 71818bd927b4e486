import { existsSync } from "node:fs";
import { basename, dirname } from "node:path";

/** The subfolders of a repository that are read: the chat templates, and sentence-transformers' modules. */
export const TEMPLATES_FOLDER = "additional_chat_templates";
export const MODULE_FOLDER: RegExp = /^\d{1,2}_\w{1,64}$/;

export interface ModelId {
  /** `owner/name`, or a bare name from before the Hub had owners. */
  readonly repository: string;
  /** A branch, a tag or a commit. */
  readonly revision: string;
  /** As the user wrote it. */
  readonly text: string;
}

// Both become paths in the cache, where `--` stands for the slash.
const NAME = String.raw`\w(?:[\w.-]{0,94}\w)?`;
const REVISION_PART = String.raw`\w[\w.+-]{0,127}`;
const MODEL_ID: RegExp = new RegExp(`^((?:${NAME}/)?${NAME})(?:@(${REVISION_PART}(?:/${REVISION_PART})*))?$`);
const FILE_NAME: RegExp = /\.(json|safetensors|git)$/;

/** Undefined for what can only be a path, which must not be sent to the Hub. */
export function parseModelId(text: string): ModelId | undefined {
  const [, repository, revision] = MODEL_ID.exec(text) ?? [];
  if (repository === undefined || /--|\.\./.test(repository) || FILE_NAME.test(repository)) return undefined;
  const startsInFolder = existsSync(repository.split("/")[0] as string);
  return startsInFolder && revision === undefined ? undefined : { repository, revision: revision ?? "main", text };
}

/** What `folder` holds, if it is a snapshot in a cache. */
export function snapshotAt(folder: string): { repository: string; commit: string } | undefined {
  const [kind, ...name] = basename(dirname(dirname(folder))).split("--");
  const isSnapshot = kind === "models" && name.length > 0 && basename(dirname(folder)) === "snapshots";
  return isSnapshot ? { repository: name.join("/"), commit: basename(folder) } : undefined;
}
