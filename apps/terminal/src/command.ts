import type { z } from "zod";
import { type ConfigKey, listConfigKeys } from "./config-keys.js";
import type { Context } from "./context.js";
import { declareFlag, type Flag, nameOf } from "./flags.js";
import { spellingOf } from "./spelling.js";

/** Keys that do nothing in some config. */
export interface UnusedKeys {
  readonly when: boolean;
  readonly keys: readonly string[];
  /** Follows "does nothing", such as "without exits". */
  readonly because: string;
}

export interface CommandDefinition<Schema extends z.ZodType> {
  readonly name: string;
  readonly summary: string;
  /** Whole command lines. */
  readonly examples?: readonly string[];
  readonly schema: Schema;
  /** With `several` it may be repeated, and then sets that key to a list. */
  readonly argument?: { readonly name: string; readonly key: string; readonly several?: string };
  /** By the title of their group in the help: flags, such as "--layers N", and the dotted config keys they set. */
  readonly flags: Readonly<Record<string, Readonly<Record<string, string>>>>;
  /** Groups of keys that say one thing in different ways. One on the command line displaces the others in a file. */
  readonly alternatives?: readonly (readonly string[])[];
  /** The keys that would do nothing in this config, which get a note if the command line sets them. */
  unused?(config: z.output<Schema>): readonly UnusedKeys[];
  /** Whether EE-LLM's and Megatron's flags are read too, through the alias table. */
  readonly takesMegatronFlags?: boolean;
  /** Gives the exit status, which is 0 if undefined. What does the work is imported here, so that the help need not. */
  run(config: z.output<Schema>, context: Context): Promise<number | undefined>;
}

export interface Command extends Omit<CommandDefinition<z.ZodType>, "argument" | "flags">, Pick<Context, "spell"> {
  readonly keys: readonly ConfigKey[];
  readonly argument: { readonly name: string; readonly key: ConfigKey; readonly several?: string } | undefined;
  readonly flags: readonly Flag[];
}

export function defineCommand<Schema extends z.ZodType>(definition: CommandDefinition<Schema>): Command {
  const { name, schema, argument, flags } = definition;
  const declared = Object.entries(flags).flatMap(([group, members]) =>
    Object.entries(members).map(([usage, key]) => ({ usage, group, key })),
  );
  const listed = listConfigKeys(schema);
  const names = new Map(listed.map((key) => [key.name, key.name]));
  for (const { key, usage } of declared) names.set(key, nameOf(usage));
  if (argument) names.set(argument.key, argument.name);
  const spell = spellingOf(names);
  const keys = listed.map((key) => ({ ...key, description: spell(key.description) }));

  function keyNamed(keyName: string): ConfigKey {
    const key = keys.find((candidate) => candidate.name === keyName);
    if (!key) throw new Error(`The schema of ${name} has no key ${keyName}`);
    return key;
  }

  return {
    ...definition,
    keys,
    spell,
    argument: argument && { ...argument, key: keyNamed(argument.key) },
    flags: declared.map(({ usage, group, key }) => declareFlag(usage, group, keyNamed(key))),
  };
}

/** What follows the command's name, such as "MODEL --data PATH... [options]". */
export function usageOf({ argument, flags }: Command): string {
  const name = argument?.several ? `${argument.name}...` : argument?.name;
  const positional = argument ? [argument.key.required || argument.several ? name : `[${name}]`] : [];
  const required = flags.filter((flag) => flag.key.required).map((flag) => flag.usage);
  return [...positional, ...required, "[options]"].join(" ");
}
