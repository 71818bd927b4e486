import { InputError } from "./errors.js";
import type { Setting } from "./resolve-config.js";

/** Keys that do nothing in some config. */
export interface UnusedKeys {
  readonly when: boolean;
  readonly keys: readonly string[];
  /** Follows "does nothing", such as "without exits". */
  readonly because: string;
}

/** Only for what was typed: a file may serve several command lines, and a run's own config holds every key. */
export function refuseUnused(rules: readonly UnusedKeys[], typed: readonly Setting[]): void {
  const messages = typed.flatMap(({ key, source }) => {
    const rule = rules.find(({ when, keys }) => when && keys.includes(key));
    return rule ? [`${source} does nothing ${rule.because}. Leave it out.`] : [];
  });
  if (messages.length > 0) throw new InputError([...new Set(messages)].join("\n"));
}
