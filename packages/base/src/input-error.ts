/** A setting's key, as a problem or a notice writes it: dotted, in camel case and between backticks. */
const KEY = /`([a-z][A-Za-z\d]*(?:\.[a-z][A-Za-z\d]*)*)`/g;

/** Writes each key in `text` as a front end's users know it. A key that `nameOf` has no name for stays as it is. */
export function spellKeys(text: string, nameOf: (key: string) => string | undefined): string {
  return text.replace(KEY, (written, key: string) => nameOf(key) ?? written);
}

export interface InputErrorOptions extends ErrorOptions {
  /** The setting at fault, such as `model.hidden`. Default: the first that the problem names, if any. */
  readonly key?: string | undefined;
  /** A fixed word for the cause, for a caller that has its own words or codes for it. */
  readonly fault?: string | undefined;
}

/** Something that the user can put right. Libraries name settings by their keys, and never by a flag. */
export class InputError extends Error {
  override readonly name: string = "InputError";
  readonly code: string = "ERR_OFFRAMP_INPUT";
  readonly key: string | undefined;
  readonly fault: string | undefined;

  constructor(
    /** The cause and the remedy. The message is this, after the key unless it names the key itself. */
    readonly problem: string,
    { key, fault, ...options }: InputErrorOptions = {},
  ) {
    super(key === undefined || problem.includes(`\`${key}\``) ? problem : `\`${key}\`: ${problem}`, options);
    this.key = key ?? [...problem.matchAll(KEY)][0]?.[1];
    this.fault = fault;
  }
}

/** Goes by the code, because a program may hold two copies of this package. */
export function isInputError(error: unknown): error is InputError {
  return error instanceof Error && "code" in error && error.code === "ERR_OFFRAMP_INPUT";
}

export function refuseIf(condition: unknown, problem: string): void {
  if (condition) throw new InputError(problem);
}
