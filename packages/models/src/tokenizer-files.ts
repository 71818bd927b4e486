import { createHash } from "node:crypto";
import { readFile, stat } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { loadTokenizer, type Tokenizer } from "@offramp/tokenizer";
import { isGgufFile } from "./gguf/is-gguf.js";
import { type LocateOptions, locateFolders, locateOptions } from "./locate.js";
import { foldersOf, type LocatedModel, tokenizerFolderOf } from "./located-model.js";
import { ModelFiles } from "./model-files.js";

const TOKENIZER_FILES: readonly string[] = [
  "tokenizer.json",
  "tokenizer_config.json",
  "special_tokens_map.json",
  "added_tokens.json",
  "vocab.json",
  "merges.txt",
  "vocab.txt",
  "tokenizer.model",
  "chat_template.jinja",
  "chat_template.json",
];

/** Names the files of the tokenizer and its chat templates, and checks all that `loadTokenizer` opens by itself. */
export async function vetTokenizerFiles(files: ModelFiles, trusted?: string): Promise<string[]> {
  const templates = (await files.namesIn("additional_chat_templates")).filter((name) => name.endsWith(".jinja"));
  const names = [...TOKENIZER_FILES.filter((name) => files.has(name)), ...templates];
  for (const name of files.has("config.json") ? [...names, "config.json"] : names) {
    if (name !== trusted) await files.path(name);
  }
  return names;
}

/** Models of one base that have the same key have the same tokenizer, which takes more memory than a small adapter does. */
export async function tokenizerKeyOf(located: LocatedModel): Promise<string> {
  const [files, hash] = [await ModelFiles.open(tokenizerFolderOf(located)), createHash("sha256")];
  for (const name of files.gguf ? [] : await vetTokenizerFiles(files)) {
    const bytes = await readFile(await files.path(name));
    hash.update(JSON.stringify([name, bytes.length])).update(bytes);
  }
  return hash.digest("hex");
}

/** The tokenizer of a run, a model folder, a GGUF file or a Hugging Face id, or a tokenizer.json with the settings beside it. */
export async function openTokenizer(
  source: LocatedModel,
  options: Omit<LocateOptions, "tokenizerOnly"> = {},
): Promise<Tokenizer> {
  const located = await locateFolders(source, { ...locateOptions.pick(options), tokenizerOnly: true });
  const [path, { base }] = [tokenizerFolderOf(located), foldersOf(located)];
  const isFolder = (await stat(path)).isDirectory();
  const isModel = isFolder || (await isGgufFile(path));
  const files = await (isModel ? ModelFiles.open(path) : ModelFiles.openFolder(dirname(path)));
  if (files.gguf) return (await files.gguf.readTokenizer()).tokenizer;
  // A file that the user names may be a link to anywhere, as a folder may.
  await vetTokenizerFiles(files, isFolder ? undefined : basename(path));
  if (base === path || (await isGgufFile(base))) return loadTokenizer(path);
  await vetTokenizerFiles(await ModelFiles.openFolder(base));
  return loadTokenizer(path, base);
}
