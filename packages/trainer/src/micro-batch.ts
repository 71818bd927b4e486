import { ranksIn } from "@offramp/core-parallel";
import type { TokenBatch } from "@offramp/early-exit";
import { usefulMicroBatchSize } from "./config/parallel.js";
import type { WholeConfig } from "./config/resolve.js";
import { secondsSince } from "./costs.js";
import { isOutOfMemory } from "./out-of-memory.js";
import type { WholeModelSpec } from "./pretraining/shard.js";
import { finishQuietly, type Ranks } from "./run/ranks.js";
import { sliceBatch } from "./shard/micro-batches.js";

/** A larger size must be this much faster, since timings are noisy and it costs memory. */
const LEAST_GAIN = 1.02;

/** Sizes that divide a rank's share about evenly, each about twice the last. */
function candidates({ parallel, training }: WholeConfig, largest: number): number[] {
  const share = Math.ceil(training.batchSize / parallel.data);
  const most = Math.min(largest, parallel.fillBubbles ? usefulMicroBatchSize(parallel, training) : share);
  const sizes = [];
  for (let size = 1; size < 2 * share; size *= 2) sizes.push(Math.ceil(share / Math.ceil(share / size)));
  return [...new Set(sizes)].filter((size) => size <= most);
}

/** Times growing sizes on the first batch, with a model that is then thrown away, until one is no faster or does not fit. */
export async function fastestMicroBatch(
  spec: WholeModelSpec,
  whole: TokenBatch,
  largest: number,
  ranks: Ranks,
  signal: AbortSignal | undefined,
): Promise<number> {
  const { parallel, training } = spec.config;
  const secondsEach = async (size: number): Promise<number> => {
    // A pipeline's idle time depends on how many micro-batches a step has.
    const count = parallel.pipeline > 1 ? training.batchSize : Math.min(training.batchSize, size * parallel.data);
    const time = async (): Promise<number> => {
      signal?.throwIfAborted();
      const start = performance.now();
      const { record } = await ranks.step(1, sliceBatch(whole, { first: 0, count }), { microBatchSize: size });
      // On a GPU this still holds the end of the last update, which errs towards larger sizes.
      return (secondsSince(start) - record.time.optimizer) / count;
    };
    return Math.min(await time(), await time());
  };
  await ranks.start(spec);
  try {
    let best = { size: 1, seconds: Number.POSITIVE_INFINITY };
    for (const size of candidates(spec.config, largest)) {
      const seconds = await secondsEach(size).catch((error: Error) => {
        // Several ranks do not outlive the failure of one.
        if (size === 1 || ranksIn(parallel) > 1 || !isOutOfMemory(error)) throw error;
        return Number.POSITIVE_INFINITY;
      });
      if (seconds * LEAST_GAIN < best.seconds) best = { size, seconds };
      else if (size > 2 * best.size || seconds === Number.POSITIVE_INFINITY) break;
    }
    return best.size;
  } finally {
    await finishQuietly(ranks);
  }
}
