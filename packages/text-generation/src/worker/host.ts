import { fork } from "node:child_process";
import type { Socket } from "node:net";
import { beatMilliseconds, type PackedError, packageFile, unpackError, Watchdog } from "@offramp/base";
import { type Job, type JobEvents, launch, type Venue } from "@offramp/core-parallel";
import { MAIN, stopEarlyThread, takeThread } from "./thread.js";

const RANK_MAIN = "../../dist/ranks/main.js";

/** For a process to start on a busy machine. */
const FIRST_BEAT_SECONDS = 60;

/** Where the engine runs. Its failure may be told more than once. */
export type Host = Omit<Job, "busyRanks">;

export function startRanks(venue: Venue, events: JobEvents): Host {
  stopEarlyThread();
  return launch(packageFile(import.meta.url, RANK_MAIN), venue, events);
}

export function startThread({ message, failed }: JobEvents): Host {
  const worker = takeThread().on("message", message).on("error", failed);
  worker.on("exit", (code) => failed(new Error(`its thread exited with status ${code}`)));
  return {
    post: (sent) => worker.postMessage(sent),
    keepAlive: (keep) => (keep ? worker.ref() : worker.unref()),
    stop: async () => void (await worker.terminate()),
  };
}

/** For TensorFlow, whose binding works only on a process's main thread, for GPUs, and for callers that must outlive a crash. */
export function startProcess({ message, failed }: JobEvents, ranks: number, silenceSeconds: number): Host {
  stopEarlyThread();
  // As for a thread, the caller's flags are not passed on.
  const child = fork(packageFile(import.meta.url, MAIN), [ranks, beatMilliseconds(silenceSeconds)].map(String), {
    execArgv: [],
    serialization: "advanced",
    stdio: ["ignore", "pipe", "inherit", "ipc"],
  });
  const onSilence = (): void => {
    failed(new Error(`its process, ${child.pid}, has not run for ${silenceSeconds} s`));
    child.kill("SIGKILL");
  };
  const watchdog = new Watchdog(silenceSeconds, onSilence, Math.max(silenceSeconds, FIRST_BEAT_SECONDS));
  (child.stdout as Socket | null)?.on("data", () => watchdog.feed()).unref();
  const gone = new Promise<Error>((resolve) => {
    child.on("error", resolve);
    child.on("exit", (code, signal) => resolve(new Error(`its process ended with ${signal ?? `status ${code}`}`)));
  })
    .finally(() => watchdog.stop())
    .then(failed);
  child.on("message", (sent: { failure?: PackedError }) =>
    sent.failure ? failed(unpackError(sent.failure)) : message(sent),
  );
  return {
    post: (sent) => void child.send(sent as object),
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
