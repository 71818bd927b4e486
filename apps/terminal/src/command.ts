import type { z } from "zod";
import { type ConfigKey, listConfigKeys } from "./config-keys.js";
import { declareFlag, type Flag } from "./flags.js";
import type { Progress } from "./progress.js";
import { spellingOf } from "./spelling.js";
import type { Streams } from "./streams.js";
import type { UnusedKeys } from "./unused.js";

/** What a running command shows things with. */
export interface Context extends Streams {
  /** On standard error. It is finished when the command ends. */
  readonly progress: Progress;
  /** Writes the keys in a library's message as this command's flags. Not for the user's own text. */
  spell(message: string): string;
  /** Shows a library's notice, spelt so. */
  onNotice(message: string): void;
}

export interface CommandDefinition<Schema extends z.ZodType> {
  readonly name: string;
  readonly summary: string;
  /** Whole command lines. */
  readonly examples?: readonly string[];
  readonly schema: Schema;
  readonly argument?: { readonly name: string; readonly key: string };
  /** By the title of their group in the help: flags, such as "--layers N", and the dotted config keys they set. */
  readonly flags: Readonly<Record<string, Readonly<Record<string, string>>>>;
  /** Groups of keys that say one thing in different ways. One on the command line displaces the others in a file. */
  readonly alternatives?: readonly (readonly string[])[];
  /** The keys that would do nothing in this config, which get a note if the command line sets them. */
  unused?(config: z.output<Schema>): readonly UnusedKeys[];
  /** Whether EE-LLM's and Megatron's flags are read too, through the alias table. */
  readonly takesMegatronFlags?: boolean;
  /** Gives the exit status, which is 0 if undefined. */
  run(config: z.output<Schema>, context: Context): Promise<number | undefined>;
}

export interface Command {
  readonly name: string;
  readonly summary: string;
  readonly examples: readonly string[];
  readonly schema: z.ZodType;
  readonly keys: readonly ConfigKey[];
  readonly argument: { readonly name: string; readonly key: ConfigKey } | undefined;
  readonly flags: readonly Flag[];
  readonly alternatives: readonly (readonly string[])[];
  readonly takesMegatronFlags: boolean;
  spell(message: string): string;
  unused(config: unknown): readonly UnusedKeys[];
  run(config: unknown, context: Context): Promise<number | undefined>;
}

export function defineCommand<Schema extends z.ZodType>(definition: CommandDefinition<Schema>): Command {
  const { name, summary, examples = [], schema, argument, flags, alternatives = [], run } = definition;
  const listed = listConfigKeys(schema);
  const usages = Object.values(flags).flatMap((members) => Object.entries(members));
  const names = new Map(listed.map((key) => [key.name, key.name]));
  for (const [usage, key] of usages) names.set(key, usage.replace(/ .*/, ""));
  if (argument) names.set(argument.key, argument.name);
  const spell = spellingOf(names);
  const keys = listed.map((key) => ({ ...key, description: spell(key.description) }));

  function keyNamed(keyName: string): ConfigKey {
    const key = keys.find((candidate) => candidate.name === keyName);
    if (!key) throw new Error(`The schema of ${name} has no key ${keyName}`);
    return key;
  }

  return {
    name,
    summary,
    examples,
    schema,
    keys,
    argument: argument && { name: argument.name, key: keyNamed(argument.key) },
    flags: Object.entries(flags).flatMap(([group, members]) =>
      Object.entries(members).map(([usage, keyName]) => declareFlag(usage, group, keyNamed(keyName))),
    ),
    alternatives,
    takesMegatronFlags: definition.takesMegatronFlags ?? false,
    unused: definition.unused ?? (() => []),
    spell,
    run,
  };
}

/** What follows the command's name, such as "MODEL --data PATH... [options]". */
export function usageOf({ argument, flags }: Command): string {
  const positional = argument ? [argument.key.required ? argument.name : `[${argument.name}]`] : [];
  const required = flags.filter((flag) => flag.key.required).map((flag) => flag.usage);
  return [...positional, ...required, "[options]"].join(" ");
}
