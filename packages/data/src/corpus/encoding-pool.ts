import { setImmediate } from "node:timers/promises";
import { availableThreads, packageFile } from "@offramp/base";
import type { Tinypool } from "tinypool";
import { requireInteger } from "../common/messages.js";

/** One kind of work for threads. */
export interface Encoder<Job, Input, Output> {
  /** The module that does `encode` on another thread, from the package's `dist`, and what it is started with. */
  readonly worker: string;
  workerData(): unknown;
  inputOf(job: Job): Input;
  /** As so many characters of plain text. */
  costOf(job: Job): number;
  encode(input: Input): Output;
}

/** Starting a thread costs about as much as encoding this many characters, so each has to be earned by as many. */
const CHARACTERS_A_THREAD = 2 ** 20;
/** Results are taken in order, so a thread needs a few jobs in hand while a slower one finishes. */
const JOBS_A_THREAD = 4;

async function startPool(worker: string, workerData: unknown, threads: number): Promise<Tinypool> {
  return new (await import("tinypool")).Tinypool({
    filename: packageFile(import.meta.url, `../../dist/${worker}`).href,
    workerData,
    ...{
      minThreads: 2,
      maxThreads: threads,
      concurrentTasksPerWorker: JOBS_A_THREAD,
      idleTimeout: 60_000,
      execArgv: [],
    },
    // V8 lets a heap grow to four times what is alive in it, unless the heap has a limit as low as this.
    resourceLimits: { maxOldGenerationSizeMb: 1024, maxYoungGenerationSizeMb: 24 },
  });
}

/** Each job with its tokens, in order. It encodes on this thread at first, and on more and more as the text goes on. */
export async function* encodeJobs<Job, Input, Output>(
  jobs: AsyncIterable<Job>,
  encoder: Encoder<Job, Input, Output>,
  threads: number = availableThreads(),
): AsyncGenerator<[Job, Output]> {
  requireInteger("`threads`", threads, 1);
  const underWay: Promise<[Job, Output]>[] = [];
  let characters = 0;
  let pool: Tinypool | undefined;
  let failure: unknown;
  // The pool has no job to fail when a thread dies as it starts or while it idles, and would leave its queue waiting.
  const onIdleError = (error: unknown): void => {
    failure ??= error;
    pool?.cancelPendingTasks();
  };
  try {
    for await (const job of jobs) {
      const input = encoder.inputOf(job);
      characters += encoder.costOf(job);
      const earned = Math.floor(characters / CHARACTERS_A_THREAD);
      if (Math.min(earned, threads) < 2) {
        await setImmediate();
        yield [job, encoder.encode(input)];
        continue;
      }
      if (failure) throw failure;
      pool ??= (await startPool(encoder.worker, encoder.workerData(), threads)).on("error", onIdleError);
      underWay.push(pool.run(input).then((encoded) => [job, encoded]));
      // After one failure the rest are never awaited.
      underWay.at(-1)?.catch(() => {});
      // The pool starts a thread whenever all are busy, so until all are earned each gets only one job.
      yield* underWay.splice(0, underWay.length - (earned < threads ? earned : JOBS_A_THREAD * threads));
    }
    yield* underWay;
  } catch (error) {
    throw failure ?? error;
  } finally {
    await pool?.destroy();
  }
}
