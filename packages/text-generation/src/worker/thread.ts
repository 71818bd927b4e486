// A subpath of its own that imports next to nothing, so that a command can start the engine's thread before all else.
import { Worker } from "node:worker_threads";
import { packageFile } from "@offramp/base";

export const MAIN = "../../dist/worker/main.js";

let early: Worker | undefined;

/** It passes no `execArgv`: the caller's flags, such as --input-type or --inspect, are for the caller's own entry point. */
const newThread = (isEarly: boolean): Worker =>
  new Worker(packageFile(import.meta.url, MAIN), { execArgv: [], workerData: { isEarly } });

/**
 * Starts the thread that the next model will run on, which then imports its code while this one imports its own. It has
 * the environment as that is now, and does not keep the process alive.
 */
export function startThreadEarly(): void {
  const worker = early ?? newThread(true);
  // Whatever is wrong will fail a new thread too, when someone is listening.
  const forget = (): void => {
    if (early === worker) early = undefined;
  };
  early = worker.on("error", forget).on("exit", forget);
  worker.unref();
}

export function takeThread(): Worker {
  const worker = early ?? newThread(false);
  early = undefined;
  worker.ref();
  return worker;
}

/** For a model that runs elsewhere. */
export function stopEarlyThread(): void {
  void early?.terminate();
  early = undefined;
}
