export interface Transfer {
  readonly done: boolean;
}

/**
 * Moves messages between the ranks of a job. Those from one rank to another arrive in the order sent, and each must be
 * received into an array of its own length. An array is the transport's until its transfer is done.
 */
export interface Transport {
  readonly rank: number;
  readonly size: number;
  send(bytes: Uint8Array, to: number): Transfer;
  receive(bytes: Uint8Array, from: number): Transfer;
  /** Moves whatever can be moved at once. Nothing moves between calls. */
  progress(): void;
  /** Moves every open transfer along until these are done. */
  wait(transfers: readonly Transfer[]): void;
}

export function wrongLength(from: number, expected: number, sent: number | string): Error {
  return new Error(`expected ${expected} bytes from rank ${from}, but it sent ${sent}`);
}
