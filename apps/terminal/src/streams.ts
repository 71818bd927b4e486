import { setImmediate } from "node:timers/promises";

/** As much of `process.stdout` as commands use, so that a test can pass any object with a `write`. */
export interface Output {
  write(text: string): unknown;
  readonly isTTY?: boolean;
  readonly columns?: number;
  readonly errored?: Error | null;
  on?(event: "error", listener: (error: Error) => void): unknown;
}

export interface Streams {
  readonly stdout: Output;
  readonly stderr: Output;
}

/**
 * Node reports a failed write as an event, which a command's loop never sees. Here the next write throws it, so that
 * the command stops making output that nobody reads, and cleans up on its way out.
 */
export class CheckedOutput implements Output {
  readonly isTTY: boolean | undefined;
  readonly #stream: Output;
  #failure: Error | undefined;

  constructor(stream: Output) {
    this.isTTY = stream.isTTY;
    this.#stream = stream;
    stream.on?.("error", (error) => {
      this.#failure ??= error;
    });
  }

  write(text: string): void {
    if (this.#failure) throw this.#failure;
    this.#stream.write(text);
    this.#failure ??= this.#stream.errored ?? undefined;
  }

  /** Whether `error` says only that the reader has gone, as with `| head`. Windows can call that EOF, and a terminal EIO. */
  isClosedPipe(error: unknown): boolean {
    const codes = this.isTTY ? /^(EPIPE|EOF|EIO)$/ : /^(EPIPE|EOF)$/;
    return error instanceof Error && error === this.#failure && "code" in error && codes.test(`${error.code}`);
  }

  /** Throws if the last write failed, as on a full disk. */
  async checkLastWrite(): Promise<void> {
    await setImmediate();
    if (this.#failure && !this.isClosedPipe(this.#failure)) throw this.#failure;
  }
}
