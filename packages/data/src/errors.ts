import { InputError, systemErrorOf } from "@offramp/base";

/** Makes a failure of the file system the user's to put right, and leaves any other error as it is. */
export function explainFileError(error: unknown, failure: string, remedy: string): unknown {
  const cause = systemErrorOf(error);
  if (!(cause instanceof Error && "syscall" in cause)) return error;
  return new InputError(`${failure} (${cause.message}). ${remedy}`, { cause });
}

export function unreadable(error: unknown, path: string): unknown {
  return explainFileError(error, `${path} cannot be read`, "Check the path and its permissions.");
}

export function requireInteger(name: string, value: number, least: number): void {
  if (!Number.isSafeInteger(value) || value < least) {
    throw new InputError(`${name} must be a whole number of at least ${least}, not ${value}.`);
  }
}
