import { setImmediate } from "node:timers/promises";
import { packageFile } from "@offramp/base";
import type { Tinypool } from "tinypool";
import { totalLength } from "../tokens/spans.js";
import { type DocumentTokenizer, documentTokenizer, type TokenizingOptions } from "../tokens/special-tokens.js";

/** The tokens of several texts, in two arrays, which pass between threads far faster than one for each. */
export interface Encoded {
  /** End to end. */
  readonly ids: Int32Array;
  /** [texts]: where each one's ids end. */
  readonly ends: Int32Array;
}

/** Starting a thread costs about as much as encoding this many characters, so each has to be earned by as many. */
const CHARACTERS_A_THREAD = 2 ** 20;
/** Results are taken in order, so a thread needs a few jobs in hand while a slower one finishes. */
const JOBS_A_THREAD = 4;

export function encodeTexts(tokenizer: DocumentTokenizer, texts: readonly string[]): Encoded {
  const encoded = texts.map((text) => tokenizer.encodeDocument(text));
  const ids = new Int32Array(totalLength(encoded));
  let end = 0;
  const ends = Int32Array.from(encoded, (tokens) => {
    ids.set(tokens, end);
    end += tokens.length;
    return end;
  });
  return { ids, ends };
}

async function startPool({ tokenizer, specialTokens }: TokenizingOptions, threads: number): Promise<Tinypool> {
  return new (await import("tinypool")).Tinypool({
    filename: packageFile(import.meta.url, "../../dist/corpus/encoding-worker.js").href,
    workerData: { tokenizer: tokenizer.serialize(), specialTokens },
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
export async function* encodeJobs<Job extends readonly { readonly text: string }[]>(
  jobs: AsyncIterable<Job>,
  options: TokenizingOptions,
  threads: number,
): AsyncGenerator<[Job, Encoded]> {
  const underWay: Promise<[Job, Encoded]>[] = [];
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
      const texts = job.map(({ text }) => text);
      characters += totalLength(texts);
      const earned = Math.floor(characters / CHARACTERS_A_THREAD);
      if (Math.min(earned, threads) < 2) {
        await setImmediate();
        yield [job, encodeTexts(documentTokenizer(options), texts)];
        continue;
      }
      if (failure) throw failure;
      pool ??= (await startPool(options, threads)).on("error", onIdleError);
      underWay.push(pool.run(texts).then((encoded) => [job, encoded]));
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
