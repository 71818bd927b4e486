import { existsSync } from "node:fs";
import { basename, dirname } from "node:path";
import { isGgufName, USUAL_TAGS } from "../gguf/file-names.js";

/** The subfolders of a repository that are read: the chat templates, and sentence-transformers' modules. */
export const TEMPLATES_FOLDER = "additional_chat_templates";
export const MODULE_FOLDER: RegExp = /^\d{1,2}_\w{1,64}$/;

export interface ModelId {
  /** `owner/name`, or a bare name from before the Hub had owners. */
  readonly repository: string;
  /** A branch, a tag or a commit. */
  readonly revision: string;
  /** Chooses a GGUF file, by its type or its name. */
  readonly tag?: string | undefined;
  /** As the user wrote it. */
  readonly text: string;
}

// Both become paths in the cache, where `--` stands for the slash.
const NAME = String.raw`\w(?:[\w.-]{0,94}\w)?`;
const REVISION_PART = String.raw`\w[\w.+-]{0,127}`;
const TAG = String.raw`\w[\w.+-]{0,199}`;
const MODEL_ID: RegExp = new RegExp(
  `^((?:${NAME}/)?${NAME})(?::(${TAG}))?(?:@(${REVISION_PART}(?:/${REVISION_PART})*))?$`,
);
const FILE_NAME: RegExp = /\.(json|safetensors|git)$/;

/** Undefined for what can only be a path, which must not be sent to the Hub. */
export function parseModelId(text: string): ModelId | undefined {
  const [, repository, tag, revision] = MODEL_ID.exec(text) ?? [];
  if (repository === undefined || /--|\.\./.test(repository) || FILE_NAME.test(repository)) return undefined;
  if (tag !== undefined && !repository.includes("/")) return undefined;
  const looksLikePath = isGgufName(repository) || existsSync(repository.split("/")[0] as string);
  if (looksLikePath && (revision ?? tag) === undefined) return undefined;
  return { repository, revision: revision ?? "main", tag, text };
}

/** Whether a subfolder may have the GGUF file that `id` means. The parts of a large one lie in a folder named for its type. */
export function mayHoldGguf({ tag }: ModelId, folder: string): boolean {
  return (
    /^[\w-]*(Q\d|F16|F32)\w*$/i.test(folder) && (tag ?? USUAL_TAGS.join()).toUpperCase().includes(folder.toUpperCase())
  );
}

/** The id and the commit of a snapshot in a cache, or of a GGUF file in one. */
export function idOfCached(path: string): { model: string; revision: string } | undefined {
  const isFile = isGgufName(path) && new RegExp(`^${TAG}$`).test(basename(path));
  const snapshot = isFile ? (snapshotAt(dirname(path)) ?? snapshotAt(dirname(dirname(path)))) : snapshotAt(path);
  return snapshot && { model: snapshot.repository + (isFile ? `:${basename(path)}` : ""), revision: snapshot.commit };
}

/** What `folder` holds, if it is a snapshot in a cache. */
export function snapshotAt(folder: string): { repository: string; commit: string } | undefined {
  const [kind, ...name] = basename(dirname(dirname(folder))).split("--");
  const isSnapshot = kind === "models" && name.length > 0 && basename(dirname(folder)) === "snapshots";
  return isSnapshot ? { repository: name.join("/"), commit: basename(folder) } : undefined;
}
