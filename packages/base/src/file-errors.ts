import { InputError, isInputError } from "./input-error.js";

const REMEDIES: Readonly<Record<string, string>> = {
  EACCES: "permission was denied. Check the permissions of it and its folder.",
  EDQUOT: "the disk quota is used up. Free some space, or use another disk.",
  EEXIST: "part of the path is a file, not a folder. Check the path.",
  EFBIG: "a file would be larger than the file system or a limit allows. Raise the limit, or use another disk.",
  EIO: "the disk reported an error. Check it, or use another disk.",
  EISDIR: "it is a folder, not a file. Check the path.",
  ELOOP: "its links go round in a circle. Check the path.",
  ENAMETOOLONG: "the path is too long. Use a shorter one.",
  ENOENT: "it does not exist. Check the path.",
  ENOSPC: "the disk is full. Free some space, or use another disk.",
  ENOTDIR: "part of the path is a file, not a folder. Check the path.",
  EPERM: "permission was denied. Check its permissions, and that no other program has it open.",
  EROFS: "the file system is read-only. Use another folder.",
};

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes(codeOf(error));
}

/** Runs `work`, and turns the file system errors that a user can put right into an `InputError` about `path`. */
export async function explainingFileErrors<T>(verb: string, path: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw fileError(verb, path, error);
  }
}

/** An `InputError` about `path` if a user can put `error` right, and otherwise `error` itself. */
export function fileError(verb: string, path: string, error: unknown): unknown {
  const isRefused = hasCode(error, "ENOENT") && (error as NodeJS.ErrnoException).syscall === "mkdir";
  const remedy = isRefused ? "no folder can be made there. Choose another path." : REMEDIES[codeOf(error)];
  return remedy ? new InputError(`Cannot ${verb} ${path}: ${remedy}`, { cause: error, fault: "file" }) : error;
}

/** Undoes `fileError`, for a caller that knows a better remedy. */
export function systemErrorOf(error: unknown): unknown {
  return isInputError(error) && error.fault === "file" ? error.cause : error;
}

/** Resolves to `undefined` if `attempt` failed because there is nothing at its path, explained or not. */
export async function unlessMissing<T>(attempt: Promise<T>): Promise<T | undefined> {
  try {
    return await attempt;
  } catch (error) {
    if (hasCode(systemErrorOf(error), "ENOENT")) return undefined;
    throw error;
  }
}

function codeOf(error: unknown): string {
  return String((error as NodeJS.ErrnoException | undefined)?.code);
}
