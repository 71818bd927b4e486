import { z } from "zod";
import type { ValueType } from "./value-type.js";

/** A place in the config that takes a value, as opposed to a section, which holds other keys. */
export interface ConfigKey {
  /** Dotted, such as "model.layers". */
  readonly name: string;
  readonly type: ValueType;
  readonly description: string;
  readonly defaultValue: unknown;
  /** Whether the command cannot run without it. */
  readonly required: boolean;
}

/** One value that the user gave. */
export interface Setting {
  readonly key: string;
  readonly value: unknown;
  /** Where it was given, for messages: "--steps", "--set model.layers" or "run.yaml, line 3: steps". */
  readonly source: string;
  /** As typed, if on the command line. */
  readonly text?: string;
}

export function listConfigKeys(schema: z.ZodType): ConfigKey[] {
  const root = z.toJSONSchema(schema, {
    io: "input",
    unrepresentable: "any",
    override: ({ zodSchema, jsonSchema }) => {
      // zod leaves out the default of a transformed value, since it need not be a valid input.
      if (zodSchema instanceof z.ZodDefault) jsonSchema.default ??= zodSchema.def.defaultValue;
    },
  });
  return keysWithin(root, [], true, undefined);
}

function keysWithin(type: ValueType, path: string[], isNeeded: boolean, inheritedDefault: unknown): ConfigKey[] {
  const defaultValue = inheritedDefault ?? type.default;
  if (!type.properties) {
    const required = isNeeded && defaultValue === undefined;
    return [{ name: path.join("."), type, description: type.description ?? "", defaultValue, required }];
  }
  const defaults = defaultValue as Record<string, unknown> | undefined;
  return Object.entries(type.properties).flatMap(([name, child]) => {
    const childIsNeeded = (isNeeded || defaults !== undefined) && type.required?.includes(name) === true;
    return keysWithin(child as ValueType, [...path, name], childIsNeeded, defaults?.[name]);
  });
}

export function keysInSection(keys: readonly ConfigKey[], section: string): ConfigKey[] {
  return keys.filter((key) => key.name.startsWith(`${section}.`));
}
