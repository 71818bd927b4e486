// A data set's card: a README.md that opens with the Hub's YAML.

import { readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { InputError, isRecord } from "@offramp/base";
import type { DataFile } from "./listing.js";

const FRONT_MATTER = /^\s*---[ \t]*\r?\n(.*?)\r?\n---/s;
/** Notes have front matter too, with such keys as `title` and `tags`. */
const CARD_KEY =
  /^(configs|dataset_info|license|language|pretty_name|task_categories|size_categories|source_datasets|viewer):/m;

/** The YAML of the card at `path`, if there is a card. */
export async function readCard(path: string): Promise<string | undefined> {
  const yaml = FRONT_MATTER.exec(await readFile(path, "utf8").catch(() => ""))?.[1];
  return yaml !== undefined && CARD_KEY.test(yaml) ? yaml : undefined;
}

/**
 * The splits that the card's default configuration gives each of `files`, if it lists any of them. The split is "" for a
 * file that it lists with none.
 */
export async function splitsInCard(
  root: string,
  yaml: string,
  files: readonly DataFile[],
): Promise<Map<DataFile, string[]> | undefined> {
  if (!/^configs:/m.test(yaml)) return undefined;
  const card = join(root, "README.md");
  const [{ parseDocument }, { glob }] = await Promise.all([import("yaml"), import("tinyglobby")]);
  const parsed = parseDocument(yaml, { uniqueKeys: false });
  const [error] = parsed.errors;
  if (error)
    throw new InputError(`${card} lists splits, but is not valid YAML. Mend it, or name the files. ${error.message}`);

  const byPath = new Map(files.map((file) => [resolve(file.path), file]));
  const present: { name: unknown; isDefault: boolean; splits: Map<DataFile, string[]> }[] = [];
  for (const config of [parsed.toJS().configs].flat().filter(isRecord)) {
    const splits = new Map<DataFile, string[]>();
    const cwd = join(root, String(config.data_dir ?? ""));
    for (const entry of [config.data_files ?? "**"].flat()) {
      const [split, paths] = isRecord(entry) ? [entry.split ?? "", entry.path] : ["", entry];
      const patterns = [paths].flat().map((path) =>
        String(path)
          .replace(/[()]/g, "\\$&")
          .replace(/\*\*(?=[^/])/g, "**/*"),
      );
      for (const match of await glob(patterns, { cwd })) {
        const file = byPath.get(resolve(cwd, match));
        if (file) splits.set(file, [...(splits.get(file) ?? []), String(split)]);
      }
    }
    const name = config.config_name;
    if (splits.size > 0) present.push({ name, isDefault: config.default === true || name === "default", splits });
  }
  const chosen = present.length > 1 ? present.find(({ isDefault }) => isDefault) : present[0];
  if (chosen || present.length === 0) return chosen?.splits;
  const names = present.slice(0, 10).map(({ name }) => JSON.stringify(name));
  throw new InputError(
    `${card} describes ${present.length} subsets, such as ${names.join(", ")}, and none is the default. ` +
      "Name the folder or the files of each that you want.",
  );
}
