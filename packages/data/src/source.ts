import { InputError } from "@offramp/tokenizer";
import { readDocuments } from "./documents.js";
import { type Listing, listFiles } from "./files.js";
import type { OnProgress } from "./progress.js";

export interface SourceOptions {
  /** Plain text files, JSON Lines files (both may be gzipped) and folders of them. */
  readonly paths: readonly string[];
  /** The field of a JSON Lines record that holds its text. The default is "text". */
  readonly textField?: string;
  readonly onProgress?: OnProgress;
}

export interface Source extends Listing {
  readonly textField: string;
  /** The paths as given, for messages. */
  readonly name: string;
}

/** Lists the files and reads the start of each, so that a bad one stops the job before any long work. */
export async function findSource({
  paths,
  textField = "text",
  cacheDir,
}: SourceOptions & { readonly cacheDir?: string }): Promise<Source> {
  const listing = await listFiles(paths, cacheDir);
  const name = paths.length > 3 ? `${paths[0]} and ${paths.length - 1} more` : paths.join(", ");
  let anyText = false;
  for (const { path, inFolder } of listing.files) {
    if (await hasText(path, textField)) anyText = true;
    else if (!inFolder) throw new InputError(`${path} is empty: it holds no text. Name a file that does.`);
  }
  if (!anyText) throw new InputError(`Every file in ${name} is empty. Name a file or folder that holds text.`);
  return { ...listing, textField, name };
}

async function hasText(path: string, textField: string): Promise<boolean> {
  for await (const { text } of readDocuments(path, textField)) if (text !== "") return true;
  return false;
}
