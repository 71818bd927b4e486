import { InputError } from "@offramp/base";
import type { z } from "zod";
import type { Command } from "./command.js";
import { type ConfigKey, keysInSection, type Setting } from "./config-keys.js";
import { truncate } from "./format.js";
import { accepts, describeType, entryTypeOf, itemTypeOf, type ValueType } from "./value-type.js";

/** Stands in for zod's stock messages, which tells them apart from those that the schema's author wrote. */
const STOCK_MESSAGE = "not allowed";

/** Nests the settings, of which later ones win, and validates them. */
export function resolveConfig(command: Command, settings: readonly Setting[]): unknown {
  const input: Record<string, unknown> = {};
  for (const { key, value } of settings) {
    const path = key.split(".");
    // A setting that names a section asks only that it be there.
    if (keysInSection(command.keys, key).length > 0) sectionAt(input, path);
    else sectionAt(input, path.slice(0, -1))[path.at(-1) as string] = value;
  }
  const result = command.schema.safeParse(input, { error: () => STOCK_MESSAGE });
  if (result.success) return result.data;
  const messages = result.error.issues.flatMap((issue) =>
    explain({ ...issue, message: command.spell(issue.message) }, command, settings),
  );
  throw new InputError([...new Set(messages)].join("\n"));
}

/** Makes any sections on the way that are missing. */
function sectionAt(section: Record<string, unknown>, [name, ...rest]: readonly string[]): Record<string, unknown> {
  if (name === undefined) return section;
  section[name] ??= {};
  return sectionAt(section[name] as Record<string, unknown>, rest);
}

function explain(issue: z.core.$ZodIssue, command: Command, settings: readonly Setting[]): string[] {
  const path = issue.path.join(".");
  const isStock = issue.message === STOCK_MESSAGE;
  const key = command.keys.find(({ name }) => `${path}.`.startsWith(`${name}.`));
  if (!key) {
    const missing = issue.code === "invalid_type" ? keysInSection(command.keys, path).filter((k) => k.required) : [];
    if (missing.length > 0) return missing.map((member) => explainMissing(command, member, settings));
    return [path ? `${path}: ${issue.message}` : issue.message];
  }

  const setting = settings.findLast((candidate) => candidate.key === key.name);
  if (!setting) {
    const isMissing = isStock && key.defaultValue === undefined;
    return [isMissing ? explainMissing(command, key, settings) : `${nameOf(command, key)}: ${issue.message}`];
  }
  const entryType = entryTypeOf(key.type);
  if (entryType && path !== key.name) return [explainEntry(issue, entryType, setting)];
  const itemType = itemTypeOf(key.type);
  if (itemType?.properties && path !== key.name) return [explainItem(issue, itemType, setting)];
  const given = truncate(quote(setting.text ?? setting.value), 120);
  if (!isStock || issue.code === "custom") return [`${setting.source}: ${issue.message} (got ${given})`];
  return [`${setting.source}: expected ${describeType(key.type)}, but got ${given}${quotingAdvice(key, setting)}`];
}

function explainEntry(issue: z.core.$ZodIssue, type: ValueType, { key, value, source }: Setting): string {
  const name = String(issue.path[key.split(".").length]);
  if (issue.code === "invalid_key") return `${source}: ${issue.issues[0]?.message} (got ${quote(name)})`;
  const given = truncate(quote((value as Record<string, unknown>)[name]), 120);
  return `${source}: expected ${describeType(type)} for ${quote(name)}, but got ${given}`;
}

/** Of a list whose items have keys. */
function explainItem(issue: z.core.$ZodIssue, itemType: ValueType, { key, value, source }: Setting): string {
  const [index, ...path] = issue.path.slice(key.split(".").length);
  let [type, given, place] = [itemType, (value as unknown[])[index as number], `${source}, item ${Number(index) + 1}`];
  for (const name of path.map(String)) {
    if (!type.properties) break;
    [type, given, place] = [type.properties[name] as ValueType, Object(given)[name], `${place}: ${name}`];
  }
  if (issue.code === "unrecognized_keys")
    return `${place}: unknown key "${issue.keys[0]}". The keys here are: ${Object.keys(type.properties ?? {}).join(", ")}`;
  if (given === undefined) return `${place} is required`;
  const problem = issue.message === STOCK_MESSAGE ? `expected ${describeType(type)}` : issue.message;
  return `${place}: ${problem}, but got ${truncate(quote(given), 120)}`;
}

function explainMissing(command: Command, key: ConfigKey, settings: readonly Setting[]): string {
  const message = `${nameOf(command, key)} is required${key.description && `: ${key.description}`}`;
  const greedy = command.flags.find((flag) => flag.variadic && settings.some(({ source }) => source === flag.name));
  if (key !== command.argument?.key || !greedy) return message;
  return `${message}\nPut ${command.argument.name} before ${greedy.name}, which takes all the values that follow it`;
}

/** The shortest way for a user to set a key. */
function nameOf({ argument, flags }: Command, key: ConfigKey): string {
  if (argument?.key === key) return argument.name;
  return flags.find((flag) => flag.key === key)?.name ?? `--set ${key.name}`;
}

function quote(value: unknown): string {
  if (value === null) return "no value";
  // JSON would double the backslashes of a Windows path, and write infinity as null.
  if (typeof value === "string") return `"${value}"`;
  return typeof value === "number" ? String(value) : JSON.stringify(value);
}

/** YAML reads `prompt: 123` as a number, and `steps: "10"` as text. */
function quotingAdvice({ type }: ConfigKey, { value, text }: Setting): string {
  if (text !== undefined) return "";
  const itemType = itemTypeOf(type) ?? type;
  const items: unknown[] = [value].flat();
  const takesText = accepts(itemType, "string");
  const takesNumbers = accepts(itemType, "number") || accepts(itemType, "integer");
  if (takesText && !takesNumbers && items.some((item) => typeof item === "number")) return "; put it in quotes";
  const isQuotedNumber = (item: unknown): boolean =>
    typeof item === "string" && Number.isFinite(Number(item || Number.NaN));
  return takesNumbers && items.some(isQuotedNumber) ? "; write numbers without quotes" : "";
}
