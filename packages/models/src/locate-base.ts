// Finds the model that tuned exits or an adapter belong on.
import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import { InputError, refuseIf } from "@offramp/base";
import { readAdapterConfig } from "./adapter/config.js";
import { isAdapter } from "./adapter-names.js";
import { type BaseModel, EXITS_FILE, nameOf, readBase } from "./exits-file.js";
import type { HubOptions } from "./hub/fetch-model.js";
import { parseModelId, snapshotAt } from "./hub/model-id.js";
import { keptCopyOf } from "./kept-weights.js";
import { foldersOf, type LocatedModel } from "./located-model.js";
import { ModelFiles } from "./model-files.js";
import { fetchModel } from "./needed-files.js";
import { PROMPT_EXITS_FILE, readPromptExits } from "./prompt-exits-file.js";
import { openWeightFiles } from "./weight-files.js";

/** Finds the base that the user has given or, if that is a run, any weights with this hash that it has kept. */
export type GivenBase = (hash: string | undefined) => Promise<LocatedModel>;

/** The base that a folder names, if it holds only exits. */
async function baseNamedIn(folder: string): Promise<BaseModel | undefined> {
  const has = (name: string): boolean => existsSync(join(folder, name));
  if (has("config.json") || !(has(EXITS_FILE) || has(PROMPT_EXITS_FILE))) return undefined;
  const files = await ModelFiles.open(folder);
  if (has(EXITS_FILE)) return readBase(files);
  return files.gguf ? undefined : (await readPromptExits(files))?.base;
}

/** `subject` says what in `folder` was trained on the base. One with no hash is as PEFT names it: any id or path. */
async function locateNamed(
  folder: string,
  subject: string,
  base: Omit<BaseModel, "hash"> & Partial<BaseModel>,
  options: HubOptions,
): Promise<string> {
  const { model, revision, hash } = base;
  // Whoever published the files must not choose which of this machine's folders is read.
  const isDownloaded = snapshotAt(await realpath(folder)) !== undefined;
  const mayBeId = revision !== undefined || (hash === undefined && (isDownloaded || !existsSync(model)));
  // With a revision, it is an id even if a folder here has its owner's name.
  const id = mayBeId && parseModelId(nameOf({ model, revision: revision ?? (isDownloaded ? "main" : undefined) }));
  if (id) return fetchModel(id, options);
  const refuse = (problem: string): never => {
    const remedy = options.tokenizerOnly ? "Take the tokenizer from that model" : "Say where that model is with `base`";
    throw new InputError(`${subject} on ${nameOf(base)}, ${problem}. ${remedy}.`);
  };
  if (isDownloaded) refuse("but a path in a downloaded file is never followed");
  if (hash !== undefined && !isAbsolute(model))
    refuse("which is neither an absolute path nor a Hugging Face id with a revision");
  const kept = hash !== undefined && keptCopyOf(model, hash);
  if (kept) return kept;
  if (!existsSync(model)) refuse("which is no longer there");
  return model;
}

async function baseOfAdapter(folder: string, options: HubOptions, given?: GivenBase): Promise<string> {
  const { base, baseName, revision } = await readAdapterConfig(await ModelFiles.openFolder(folder));
  const named = base ?? (baseName === undefined ? undefined : { model: baseName, revision });
  const subject = `The adapter in ${folder} was trained`;
  const located = (await given?.(base?.hash)) ?? (named && (await locateNamed(folder, subject, named, options)));
  if (!located) throw new InputError(`The adapter in ${folder} does not name its base. Give that with \`base\`.`);
  const found = foldersOf(located);
  refuseIf(
    found.adapter ?? isAdapter(found.base),
    `The base of the adapter in ${folder} is an adapter too. Export that one, and give the export as \`base\`.`,
  );
  return found.base;
}

/** Whether it is an adapter, or a rounded copy of the one with this hash. Any other model is taken for that adapter's base. */
async function standsForAdapter(located: LocatedModel, hash: string): Promise<boolean> {
  const { adapter, base } = foldersOf(located);
  if (adapter) return true;
  const weights = await openWeightFiles(await ModelFiles.open(base));
  await weights.close();
  return weights.baseHash === hash;
}

/** The folder itself if it holds a whole model, and otherwise with the folders that it needs. */
export async function withBase(folder: string, options: HubOptions = {}, given?: GivenBase): Promise<LocatedModel> {
  const onAdapter = async (adapter: string): Promise<LocatedModel> => ({
    ...{ exits: folder, adapter },
    base: await baseOfAdapter(adapter, options, given),
  });
  if (isAdapter(folder)) return onAdapter(folder);
  const named = await baseNamedIn(folder);
  if (!named) return folder;
  const located = await given?.(named.hash);
  const isTheirs = located && (!named.isAdapter || (await standsForAdapter(located, named.hash)));
  if (isTheirs) return { ...foldersOf(located), exits: folder };
  const base = await locateNamed(folder, `The exits in ${folder} were tuned`, named, options);
  return isAdapter(base) ? onAdapter(base) : { exits: folder, base };
}

/** As `withBase`, for what may have been located already. */
export const completed = async (located: LocatedModel): Promise<LocatedModel> =>
  typeof located === "string" ? withBase(located) : located;
