import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { packageFile } from "@offramp/base";
import { describeThrown, errorOf, RankError } from "../job/errors.js";
import type { Job, JobEvents } from "../job/job.js";
import { sharedMemoryFor, sleepFlagOf } from "./transport.js";

const RANK = "../../dist/threads/rank.js";

/** A thread that is stuck in native code cannot be ended, and after this it is left behind. */
const PATIENCE_MS = 30_000;

export interface RankData {
  readonly module: string;
  readonly memory: SharedArrayBuffer;
  readonly rank: number;
  readonly size: number;
}

/** Every rank is a worker, so that the caller's thread is free to notice when one ends. */
export function launchThreads(module: URL, size: number, events: JobEvents): Job {
  const memory = sharedMemoryFor(size);
  let stopping: Promise<unknown> | undefined;
  const stop = async (): Promise<void> => {
    stopping ??= Promise.race([
      Promise.all(workers.map((worker) => worker.terminate())),
      sleep(PATIENCE_MS, undefined, { ref: false }),
    ]);
    await stopping;
  };
  const fail = (error: Error): void => {
    if (!stopping) void stop().then(() => events.failed(error));
  };
  const workers: Worker[] = Array.from({ length: size }, (_, rank) => {
    const workerData: RankData = { module: module.href, memory, rank, size };
    // The caller's flags, such as --input-type or --inspect, are for the caller's own entry point.
    return new Worker(packageFile(import.meta.url, RANK), { workerData, execArgv: [] })
      .on("message", events.message)
      .on("error", (error) => fail(errorOf(describeThrown(rank, error))))
      .on("exit", (status) => fail(new RankError(rank, `ended with status ${status}.`)));
  });
  return {
    post: (message) => workers[0]?.postMessage(message),
    keepAlive: (keep) => {
      for (const worker of workers) worker[keep ? "ref" : "unref"]();
    },
    busyRanks: () => [...workers.keys()].filter((rank) => Atomics.load(sleepFlagOf(memory, rank), 0) === 0),
    stop,
  };
}
