import { InputError } from "@offramp/base";

/** A rank threw or was killed, and the job has ended with it. */
export class RankError extends Error {
  override readonly name: string = "RankError";
  readonly code: string = "ERR_OFFRAMP_RUN";

  constructor(
    /** Undefined if the launcher did not say which. */
    readonly rank: number | undefined,
    what: string,
  ) {
    super(`${rank === undefined ? "The job" : `Rank ${rank}`} ${what}`);
  }
}

/** A rank stopped making progress, and the job was ended. */
export class HungRankError extends RankError {}

/** What is passed on of an error. */
export interface Thrown {
  readonly rank: number;
  readonly code: string | undefined;
  readonly text: string;
}

export function describeThrown(rank: number, error: unknown): Thrown {
  const { code, message, stack } = Object(error) as NodeJS.ErrnoException;
  // An error with a code was foreseen, and its message says enough.
  return { rank, code, text: (code ? message : stack) ?? String(error) };
}

/** Bad input stays what it is, so that nobody tries again. */
export function errorOf({ rank, code, text }: Thrown): Error {
  return code === "ERR_OFFRAMP_INPUT"
    ? new InputError(`Rank ${rank}: ${text}`)
    : new RankError(rank, `failed: ${text}`);
}
