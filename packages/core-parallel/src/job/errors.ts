import { type PackedError, packError, unpackError } from "@offramp/base";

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

export interface Thrown extends PackedError {
  readonly rank: number;
}

export const describeThrown = (rank: number, error: unknown): Thrown => ({ ...packError(error), rank });

export function errorOf({ rank, ...error }: Thrown): Error {
  // Bad input stays what it is, so that nobody tries again.
  if (error.code === "ERR_OFFRAMP_INPUT") return unpackError({ ...error, message: `Rank ${rank}: ${error.message}` });
  // An error with a code was foreseen, and its message says enough.
  return new RankError(rank, `failed: ${(!error.code && error.stack) || error.message}`);
}
