import { existsSync } from "node:fs";
import { join, resolve } from "node:path";

/** An adapter with any of these has a tokenizer of its own. */
export const OWN_TOKENIZER: readonly string[] = ["tokenizer.json", "tokenizer_config.json", "chat_template.jinja"];

/** The folder of some exits, and those of the model which they belong on. */
export interface ModelFolders {
  readonly exits: string;
  readonly base: string;
  /** Of an adapter that changes the base. */
  readonly adapter?: string | undefined;
}

/** Where a model's files are: one folder or, for an adapter or tuned exits, several. It can be posted to a worker. */
export type LocatedModel = string | ModelFolders;

export function foldersOf(located: LocatedModel): ModelFolders {
  return typeof located === "string" ? { exits: located, base: located } : located;
}

export function absoluteOf(located: LocatedModel): LocatedModel {
  if (typeof located === "string") return resolve(located);
  const { exits, base, adapter } = located;
  return { exits: resolve(exits), base: resolve(base), ...(adapter && { adapter: resolve(adapter) }) };
}

/** The model without any exits that were tuned on it in another folder. */
export function backboneOf(located: LocatedModel): LocatedModel {
  const { base, adapter } = foldersOf(located);
  return adapter ? { exits: adapter, adapter, base } : base;
}

/** An adapter that has a tokenizer may have been trained with a chat template that its base lacks. */
export function tokenizerFolderOf(located: LocatedModel): string {
  const { base, adapter } = foldersOf(located);
  return adapter && OWN_TOKENIZER.some((name) => existsSync(join(adapter, name))) ? adapter : base;
}
