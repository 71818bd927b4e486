import { fork } from "node:child_process";
import type { Socket } from "node:net";
import { Worker } from "node:worker_threads";
import { launch, type Venue } from "@offramp/core-parallel";
import { Watchdog } from "../watchdog.js";
import type { FromWorker, ToWorker } from "./messages.js";

/** Spelt so that they are the compiled files when this one runs from source too. */
const MAIN = new URL("../../dist/worker/main.js", import.meta.url);
const RANK_MAIN = new URL("../../dist/ranks/main.js", import.meta.url);

const BEATS_IN_A_SILENCE = 10;
/** For a process to start on a busy machine. */
const FIRST_BEAT_SECONDS = 60;

export interface HostEvents {
  messages(messages: readonly FromWorker[]): void;
  /** May come more than once. */
  ended(cause: string | Error): void;
}

/** Where the engine runs. */
export interface Host {
  post(message: ToWorker): void;
  /** Whether it keeps the caller's process from exiting. */
  keepAlive(keep: boolean): void;
  /** Resolves once its memory has been given back. */
  stop(): Promise<void>;
}

export function startRanks(venue: Venue, { messages, ended }: HostEvents): Host {
  return launch(RANK_MAIN, venue, { message: (sent) => messages(sent as FromWorker[]), failed: ended });
}

// These two pass no `execArgv`: the caller's flags, such as --input-type or --inspect, are for the caller's own entry point.

export function startThread({ messages, ended }: HostEvents): Host {
  const worker = new Worker(MAIN, { execArgv: [] });
  worker.on("message", messages);
  worker.on("error", (error: Error) => ended(error.message));
  worker.on("exit", (code) => ended(`its thread exited with status ${code}`));
  return {
    post: (message) => worker.postMessage(message),
    keepAlive: (keep) => (keep ? worker.ref() : worker.unref()),
    stop: async () => void (await worker.terminate()),
  };
}

/** For TensorFlow, whose binding works only on a process's main thread, and for callers that must outlive a crash. */
export function startProcess({ messages, ended }: HostEvents, ranks: number, silenceSeconds: number): Host {
  const child = fork(MAIN, [ranks, (1000 * silenceSeconds) / BEATS_IN_A_SILENCE].map(String), {
    execArgv: [],
    serialization: "advanced",
    stdio: ["ignore", "pipe", "inherit", "ipc"],
  });
  const onSilence = (): void => {
    ended(`its process, ${child.pid}, has not run for ${silenceSeconds} s`);
    child.kill("SIGKILL");
  };
  const watchdog = new Watchdog(silenceSeconds, onSilence, Math.max(silenceSeconds, FIRST_BEAT_SECONDS));
  (child.stdout as Socket | null)?.on("data", () => watchdog.feed()).unref();
  const gone = new Promise<string>((resolve) => {
    child.on("error", (error) => resolve(error.message));
    child.on("exit", (code, signal) => resolve(`its process ended with ${signal ?? `status ${code}`}`));
  })
    .finally(() => watchdog.stop())
    .then(ended);
  child.on("message", (sent) => (Array.isArray(sent) ? messages(sent) : ended(sent as Error)));
  return {
    post: (message) => void child.send(message),
    keepAlive: (keep) => {
      for (const handle of [child, child.channel]) handle?.[keep ? "ref" : "unref"]();
    },
    stop: () => {
      child.ref();
      child.kill("SIGKILL");
      return gone;
    },
  };
}
