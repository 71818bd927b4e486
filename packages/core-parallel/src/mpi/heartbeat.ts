// The entry point of a thread that shows its process to be alive, however long the main thread computes.

import { writeSync } from "node:fs";
import { hostname } from "node:os";
import { workerData } from "node:worker_threads";
import { beatMilliseconds, Watchdog } from "@offramp/base";
import { silenceOf, TIMEOUT_SECONDS } from "../job/hangs.js";
import { openMpi, type Request } from "./library.js";
import { lineOf } from "./lines.js";

export interface Watching {
  /** Who hears the beats: the process that started mpirun or, in a job that the user started, the next rank. */
  readonly watcher: "launcher" | "neighbour";
  readonly timeoutSeconds?: number | undefined;
}

/** Each flag is shared with the main thread. */
export interface HeartbeatData extends Watching {
  readonly lock: Int32Array;
  readonly isWaiting: Int32Array;
  readonly isAwaited: Int32Array;
}

export interface Beat {
  readonly rank: number;
  readonly host: string;
  readonly pid: number;
  readonly isWaiting: boolean;
}

const { watcher, timeoutSeconds = TIMEOUT_SECONDS, lock, isWaiting, isAwaited } = workerData as HeartbeatData;

function write(text: string): void {
  try {
    writeSync(2, text);
  } catch {
    // The pipe is full or closed, so nobody is listening.
  }
}

function beatToLauncher(): void {
  const place = { rank: Number(process.env.OMPI_COMM_WORLD_RANK), host: hostname(), pid: process.pid };
  const beat = (): void => write(lineOf({ ...place, isWaiting: Atomics.load(isWaiting, 0) === 1 } satisfies Beat));
  beat();
  setInterval(beat, beatMilliseconds(timeoutSeconds));
}

/** The ranks form a ring. One that finds its neighbour silent says so, and ends the job. */
function beatToNeighbour(): void {
  // MPI has been initialised by the time that this is first set.
  Atomics.wait(isAwaited, 0, 0);
  const mpi = openMpi("heartbeat", lock);
  const [previous, next] = [(mpi.rank + mpi.size - 1) % mpi.size, (mpi.rank + 1) % mpi.size];
  const [outgoing, incoming] = [new Uint8Array(1), new Uint8Array(1)];
  let sending: Request | undefined;
  let receiving = mpi.receive(incoming, previous);
  const watchdog = new Watchdog(timeoutSeconds, () => {
    write(`error: Rank ${previous} ${silenceOf(timeoutSeconds)} Start the job again to resume it.\n`);
    mpi.abort(1);
  });
  setInterval(() => {
    if (!sending || mpi.test(sending) !== false) sending = mpi.send(outgoing, next);
    if (Atomics.load(isAwaited, 0) === 0) watchdog.feed();
    for (; mpi.test(receiving) !== false; watchdog.feed()) receiving = mpi.receive(incoming, previous);
  }, beatMilliseconds(timeoutSeconds));
}

if (watcher === "launcher") beatToLauncher();
else beatToNeighbour();
