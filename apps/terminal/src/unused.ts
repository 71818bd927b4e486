import type { Setting } from "./config-keys.js";

/** Keys that do nothing in some config. */
export interface UnusedKeys {
  readonly when: boolean;
  readonly keys: readonly string[];
  /** Follows "does nothing", such as "without exits". */
  readonly because: string;
}

/** Only of what was typed: a file may serve several command lines, and a run's own config holds every key. */
export function noteUnused(rules: readonly UnusedKeys[], typed: readonly Setting[]): string[] {
  const notes = typed.flatMap(({ key, source }) => {
    const rule = rules.find(({ when, keys }) => when && keys.includes(key));
    return rule ? [`${source} does nothing ${rule.because}.`] : [];
  });
  return [...new Set(notes)];
}
