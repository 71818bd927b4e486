import { type ChildProcessByStdio, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";

/** What a contender prints after each turn. */
export interface Turn {
  /** Of each step. */
  readonly seconds: number[];
  readonly peakMemoryBytes: number;
  readonly parameters: number;
  readonly detail: string;
  /** Seconds in each phase, summed over the turn's steps. Only ours report it. */
  readonly time?: Record<string, number>;
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (
    ((sorted[Math.floor((sorted.length - 1) / 2)] as number) + (sorted[Math.floor(sorted.length / 2)] as number)) / 2
  );
}

/** A process that trains when told to and sleeps otherwise, so that two can take turns on the same cores. */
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
    this.#exited = once(this.#child, "exit");
    this.#lines = createInterface({ input: this.#child.stdout })[Symbol.asyncIterator]();
  }

  async run(steps: number): Promise<Turn> {
    this.#child.stdin.write(`${steps}\n`);
    const { value, done } = await this.#lines.next();
    if (done) throw new Error(`${this.label} ended early`);
    return JSON.parse(value) as Turn;
  }

  async close(): Promise<void> {
    this.#child.stdin.end();
    await this.#exited;
  }
}
