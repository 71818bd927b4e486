import type { Communicator } from "../collectives/communicator.js";

/** Where ranks run. */
export interface Venue {
  readonly kind: "alone" | "threads" | "mpirun" | "joined";
  readonly size: number;
  /** For mpirun. */
  readonly hostfile?: string | undefined;
  readonly timeoutSeconds?: number | undefined;
}

/** Rank 0's line to whoever started the job. Messages are copied as by `structuredClone`. */
export interface Port {
  post(message: unknown): void;
  listen(listener: (message: unknown) => void): void;
}

export interface RankContext {
  readonly world: Communicator;
  /** Its number among the ranks of its host, by which it picks a GPU. */
  readonly localRank: number;
  /** How many ranks may run on the CPUs that it may, itself included. */
  readonly ranksOnCpus: number;
}

/** The default export of a job's module. Every rank runs it, and rank 0 gets the port. */
export type RankMain = (context: RankContext, port: Port | undefined) => void | Promise<void>;

export interface JobEvents {
  /** From rank 0. */
  message(message: unknown): void;
  /** Comes at most once, when every rank has ended. It does not come after `stop`. */
  failed(error: Error): void;
  /** Rank 0's process got SIGINT or SIGTERM. It runs on. */
  signalled?: (() => void) | undefined;
}

/** Ranks that run until they are stopped, or until one of them fails. */
export interface Job {
  /** To rank 0. */
  post(message: unknown): void;
  /** Whether it keeps the caller's process from exiting, as it does at first. */
  keepAlive(keep: boolean): void;
  /** Those that are not waiting for another rank. If the job is stuck, they are why. */
  busyRanks(): number[];
  /** Resolves once no rank is left. */
  stop(): Promise<void>;
}

export async function runRankMain(module: string, context: RankContext, port: Port | undefined): Promise<void> {
  const { default: main } = (await import(module)) as { default: RankMain };
  // A rank whose function has returned stays until the job is stopped.
  setInterval(() => {}, 2 ** 30);
  await main(context, port);
}
