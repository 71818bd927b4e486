import { spellKeys } from "@offramp/base";
import { nameOf } from "./flags.js";
import * as SHARED from "./shared-flags.js";

/** Config keys, and what a user writes for each. */
type Names = ReadonlyMap<string, string>;

const SHARED_NAMES: Names = new Map(
  [...Object.values(SHARED), { "--val-data": "valData", "--tokenizer": "tokenizer" }]
    .flatMap((flags) => Object.entries(flags))
    .map(([usage, key]) => [key, nameOf(usage)]),
);

/** A library's advice to give a key a plain value. */
const ADVICE_TO_SET = /\b([Ss])et `([\w.]+)` to (true|false|N)\b/g;

/** A library knows only its own part of a key, such as `textField` of `data.textField`. */
function nameAmong(names: Names, key: string): string | undefined {
  const endingInIt = [...names.keys()].filter((name) => name.endsWith(`.${key}`));
  return names.get(key) ?? (endingInIt.length === 1 ? names.get(endingInIt[0] as string) : undefined);
}

/**
 * Gives the function that writes the keys in a library's message by a command's own `names`. A key that the command lacks
 * gets the flag that others have for it, so `exits` and `exits.layers` are both --exits everywhere.
 */
export function spellingOf(names: Names): (message: string) => string {
  const sectionNamed = (key: string): string | undefined =>
    [...names.keys()].some((name) => name.startsWith(`${key}.`)) ? key : undefined;
  const withSetFlag = (advice: string, initial: string, key: string, value: string): string =>
    names.get(key) === key ? `${initial === "S" ? "Add" : "add"} --set ${key}=${value}` : advice;
  return (message) =>
    spellKeys(
      message.replace(ADVICE_TO_SET, withSetFlag),
      (key) => nameAmong(names, key) ?? SHARED_NAMES.get(key) ?? sectionNamed(key),
    );
}
