import type { ConfigKey } from "./config-keys.js";
import { accepts, itemTypeOf } from "./value-type.js";

export interface Flag {
  /** As declared and as shown, such as "--data PATH...". */
  readonly usage: string;
  /** Such as "--data". */
  readonly name: string;
  /** Undefined for a switch. */
  readonly placeholder: string | undefined;
  readonly variadic: boolean;
  readonly group: string;
  readonly key: ConfigKey;
}

/** Such as "--layers" of "--layers N". */
export const nameOf = (usage: string): string => usage.replace(/ .*/, "");

/** The flags that every command has, and their descriptions. */
export const COMMON_FLAGS = {
  "--config FILE": "Read config keys from a YAML or JSON file; flags win",
  "--set KEY=VALUE": "Set any config key by its dotted name; repeatable",
} as const;

/** Throws if the flag does not suit its key, which is a mistake in the command and not the user's. */
export function declareFlag(usage: string, group: string, key: ConfigKey): Flag {
  const [, name, placeholder, dots] = /^(--[a-z\d-]+)(?: (\S+?)(\.\.\.)?)?$/.exec(usage) ?? [];
  if (!name) throw new Error(`"${usage}" is not written like "--json", "--layers N" or "--data PATH..."`);
  if (!placeholder && !accepts(key.type, "boolean")) throw new Error(`${usage} needs a boolean at ${key.name}`);
  if (dots && !itemTypeOf(key.type)) throw new Error(`${usage} needs an array at ${key.name}`);
  return { usage, name, placeholder, variadic: dots !== undefined, group, key };
}

/** The key as it reads beside its flag: a switch's default goes without saying, and `--no-foo` does the opposite. */
export function keyAsShown({ name, placeholder, key }: Flag): ConfigKey {
  if (placeholder) return key;
  const prefix = name.startsWith("--no-") && key.description ? "Turns off: " : "";
  return { ...key, description: prefix + key.description, defaultValue: undefined };
}
