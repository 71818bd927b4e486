import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import { InputError } from "@offramp/base";
import { type BaseModel, EXITS_FILE, readBase } from "./exits-file.js";
import type { HubOptions } from "./hub/fetch-model.js";
import { parseModelId, snapshotAt } from "./hub/model-id.js";
import { keptCopyOf } from "./kept-weights.js";
import { ModelFiles } from "./model-files.js";
import { fetchModel } from "./needed-files.js";
import { PROMPT_EXITS_FILE, readPromptExits } from "./prompt-exits-file.js";

/** The base that a folder names, if it holds only exits. */
export async function baseNamedIn(folder: string): Promise<BaseModel | undefined> {
  const has = (name: string): boolean => existsSync(join(folder, name));
  if (has("config.json") || !(has(EXITS_FILE) || has(PROMPT_EXITS_FILE))) return undefined;
  const files = await ModelFiles.open(folder);
  if (has(EXITS_FILE)) return readBase(files);
  return files.gguf ? undefined : (await readPromptExits(files))?.base;
}

export function nameOf({ model, revision }: BaseModel): string {
  return revision === undefined ? model : `${model}@${revision}`;
}

/** The folder of the base that the exits in `folder` name. */
export async function locateBase(folder: string, base: BaseModel, options: HubOptions): Promise<string> {
  const id = base.revision === undefined ? undefined : parseModelId(nameOf(base));
  if (id) return fetchModel(id, options);
  const refuse = (problem: string): never => {
    const remedy = options.tokenizerOnly ? "Take the tokenizer from that model" : "Say where that model is with `base`";
    throw new InputError(`The exits in ${folder} were tuned on ${nameOf(base)}, ${problem}. ${remedy}.`);
  };
  // Whoever published the exits must not choose which of this machine's folders is read.
  if (snapshotAt(await realpath(folder))) refuse("but a path in a downloaded file is never followed");
  if (!isAbsolute(base.model)) refuse("which is neither an absolute path nor a Hugging Face id with a revision");
  const kept = keptCopyOf(base.model, base.hash);
  if (kept) return kept;
  if (!existsSync(base.model)) refuse("which is no longer there");
  return base.model;
}
