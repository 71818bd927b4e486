// An error on its way to another thread or process. A structured clone keeps only the message and the stack, and JSON
// keeps neither.
import { InputError, isInputError } from "./input-error.js";

/** Survives a structured clone, and JSON. */
export interface PackedError {
  readonly name: string;
  readonly message: string;
  readonly stack?: string | undefined;
  readonly code?: unknown;
  readonly problem?: string | undefined;
  readonly key?: string | undefined;
  readonly fault?: string | undefined;
}

export function packError(thrown: unknown): PackedError {
  const error = thrown instanceof Error ? thrown : new Error(String(thrown));
  const { name, message, stack, code } = error as NodeJS.ErrnoException;
  const packed = { name, message, stack, code };
  return isInputError(error) ? { ...packed, problem: error.problem, key: error.key, fault: error.fault } : packed;
}

export function unpackError(packed: PackedError): Error {
  return Object.assign(packed.code === "ERR_OFFRAMP_INPUT" ? new InputError(packed.message) : new Error(), packed);
}
