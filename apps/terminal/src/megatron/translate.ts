import { isDeepStrictEqual } from "node:util";
import { InputError } from "@offramp/base";
import type { Command } from "../command.js";
import type { Setting } from "../config-keys.js";
import { nameOf } from "../flags.js";
import { oursFor } from "../usual-flags.js";
import { formatValue, parseText } from "../value-type.js";
import type { Alias, Line, Reading } from "./alias.js";
import { ALIASES } from "./table.js";

/** What the user gave. */
export interface Given {
  /** The words after each of their flags. */
  readonly theirs: ReadonlyMap<string, readonly string[]>;
  /** Flags that are neither theirs nor ours. */
  readonly unknown: readonly string[];
  readonly fromFiles: readonly Setting[];
  readonly typed: readonly Setting[];
}

export interface Translation {
  /** Of the whole command line, our own flags included. */
  readonly typed: readonly Setting[];
  readonly defaults: readonly Setting[];
  readonly notes: readonly string[];
}

/** Those that the command does not have as its own. */
export function aliasUsagesOf({ takesMegatronFlags, flags }: Command): string[] {
  const usages = takesMegatronFlags ? ALIASES.flatMap((alias) => alias.usages) : [];
  return usages.filter((usage) => !flags.some(({ name }) => name === nameOf(usage)));
}

/** Gathers flags by what there is to say about them, so that each thing is said once. */
class Remarks {
  readonly #flags: Map<string, Set<string>> = new Map();

  add(flag: string, remark: string | undefined): void {
    if (remark) this.#flags.set(remark, (this.#flags.get(remark) ?? new Set<string>()).add(flag));
  }

  get lines(): string[] {
    return [...this.#flags].map(([remark, flags]) => `${[...flags].join(", ")}: ${remark}.`);
  }
}

/** Turns their flags into our settings, or throws one error that names all those that cannot be honoured. */
export function translate(command: Command, { theirs, unknown, fromFiles, typed: own }: Given): Translation {
  const [notes, refusals] = [new Remarks(), new Remarks()];
  const typed = [...own];
  const defaults: Map<string, Setting> = new Map();
  const keyNamed = (name: string): Command["keys"][number] | undefined => command.keys.find((key) => key.name === name);
  const line: Line = {
    command: command.name,
    words: (flag) => theirs.get(flag),
    value: (key) => [...fromFiles, ...typed].findLast((setting) => setting.key === key)?.value,
    hasKey: (key) => keyNamed(key) !== undefined,
  };

  function apply(source: string, key: string, given: unknown): void {
    const type = keyNamed(key)?.type;
    const text = typeof given === "string" ? given : undefined;
    const value = type && text !== undefined ? parseText(type, text) : given;
    const rival = typed.findLast((setting) => setting.key === key);
    if (!type) refusals.add(source, `${command.name} has no such setting. Leave it out`);
    else if (!rival) typed.push({ key, value, source, text });
    else if (!isDeepStrictEqual(rival.value, value))
      refusals.add(source, `${rival.source} gives ${key} another value. Give one of the two`);
  }

  function readingOf({ read, reread }: Alias, flag: string): Reading | undefined {
    const words = theirs.get(flag);
    if (words) return words.includes("") ? { refusal: "its value is empty" } : read(words, line);
    const at = typed.findIndex(({ source }) => source === flag);
    const reading = at < 0 ? undefined : reread?.(line);
    if (reading) typed.splice(at, 1);
    return reading;
  }

  for (const alias of ALIASES) {
    for (const source of alias.usages.map(nameOf)) {
      const reading = readingOf(alias, source) ?? {};
      notes.add(source, reading.note);
      refusals.add(source, reading.refusal);
      for (const [key, value] of Object.entries(reading.set ?? {})) apply(source, key, value);
      for (const [key, value] of Object.entries(reading.defaults ?? {}))
        defaults.set(key, { key, value, source: `Megatron's default for ${key}` });
    }
  }
  for (const flag of unknown) {
    const ours = oursFor(command, flag);
    refusals.add(flag, ours ? `use ${ours.usage}` : "there is no such flag here. See --help for ours");
  }
  if (refusals.lines.length > 0)
    throw new InputError(["These flags cannot be honoured:", ...refusals.lines].join("\n  "));

  const used = [...defaults.values()].filter(({ key }) => line.value(key) === undefined);
  const listed = used.map(({ key, value }) => `${key}=${formatValue(value)}`).join(" ");
  return {
    typed,
    defaults: used,
    notes: [...notes.lines, ...(listed ? [`Megatron's defaults apply: ${listed}`] : [])],
  };
}
