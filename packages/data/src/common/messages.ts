import { InputError, systemErrorOf } from "@offramp/base";
import type { ReadOptions } from "./options.js";

/** Makes a failure of the file system the user's to put right, and leaves any other error as it is. */
export function explainFileError(error: unknown, failure: string, remedy: string): unknown {
  const cause = systemErrorOf(error);
  if (!(cause instanceof Error && "syscall" in cause)) return error;
  return new InputError(`${failure} (${cause.message}). ${remedy}`, { cause });
}

export function unreadable(error: unknown, path: string): unknown {
  return explainFileError(error, `${path} cannot be read`, "Check the path and its permissions.");
}

/** For damage after which no further record can be found, so that skipping is no remedy. */
export function brokenAt(path: string, line: number, problem: string): InputError {
  return new InputError(`${path}, line ${line}: ${problem}`);
}

export function requireInteger(name: string, value: number, least: number): void {
  if (!Number.isSafeInteger(value) || value < least) {
    throw new InputError(`${name} must be a whole number of at least ${least}, not ${value}.`);
  }
}

const MOST_SHOWN = 10;

/** Passes on the first few notices of a kind, and then says once that there are `more`. */
export function fewNotices({ onNotice }: ReadOptions, more: string): (message: string) => void {
  let count = 0;
  return (message) => {
    if (++count <= MOST_SHOWN + 1) onNotice?.(count <= MOST_SHOWN ? message : more);
  };
}

/** The first few, and how many more there are of `count`. */
export function listSome(items: readonly string[], most: number = 3, count: number = items.length): string {
  return items.slice(0, most).join(", ") + (count > most ? ` and ${count - most} more` : "");
}

export function listQuoted(names: readonly string[]): string {
  const quoted = names.map((name) => JSON.stringify(name));
  return listSome(quoted, 30);
}
