import { type ChildProcessByStdio, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";

/**
 * A process that answers each JSON line with another and sleeps otherwise, so that several can take turns on the same
 * cores.
 */
export class Contender {
  readonly #child: ChildProcessByStdio<Writable, Readable, null>;
  readonly #lines: AsyncIterator<string>;
  readonly #exited: Promise<unknown>;

  constructor(
    readonly label: string,
    [program = "", ...args]: readonly string[],
    env: Readonly<Record<string, string>> = {},
  ) {
    this.#child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"], env: { ...process.env, ...env } });
    // Writing to a process that has died fails, and `read` then says which one it was.
    this.#child.stdin.on("error", () => {});
    this.#exited = once(this.#child, "exit");
    this.#lines = createInterface({ input: this.#child.stdout })[Symbol.asyncIterator]();
  }

  /** The next line that it prints. */
  async read<Reply>(): Promise<Reply> {
    const { value, done } = await this.#lines.next();
    if (done) throw new Error(`${this.label} ended early`);
    return JSON.parse(value) as Reply;
  }

  ask<Reply>(request: unknown): Promise<Reply> {
    this.#child.stdin.write(`${JSON.stringify(request)}\n`);
    return this.read();
  }

  async close(): Promise<void> {
    this.#child.stdin.end();
    await this.#exited;
  }
}
