import { usefulMicroBatchSize } from "./config/parallel.js";
import type { Completed, CourseConfig } from "./config/resolve.js";
import type { Course } from "./course.js";
import { sliceBatch } from "./rank/micro-batches.js";
import type { Team } from "./team.js";

/** A larger size must be this much faster, since timings are noisy and it costs memory. */
const LEAST_GAIN = 1.02;
const OUT_OF_MEMORY = /OOM when|resource.?exhausted|allocation failed/i;

/** Sizes that divide a rank's share about evenly, each about twice the last. */
function candidates({ parallel, training }: CourseConfig, largest: number): number[] {
  const share = Math.ceil(training.batchSize / parallel.data);
  const most = Math.min(largest, parallel.fillBubbles ? usefulMicroBatchSize(parallel, training) : share);
  const sizes = [];
  for (let size = 1; size < 2 * share; size *= 2) sizes.push(Math.ceil(share / Math.ceil(share / size)));
  return [...new Set(sizes)].filter((size) => size <= most);
}

/** Times growing sizes on the first batch, with a model that is then thrown away, until one is no faster or does not fit. */
export function fastestMicroBatch(
  { architecture, origin, memory, feed }: Course,
  config: Completed<CourseConfig>,
  team: Team,
  signal: AbortSignal | undefined,
): Promise<number> {
  const { parallel, training } = config;
  const whole = feed.batch(0, training.batchSize);
  const secondsEach = async (size: number): Promise<number> => {
    // A pipeline's idle time depends on how many micro-batches a step has.
    const count = parallel.pipeline > 1 ? training.batchSize : Math.min(training.batchSize, size * parallel.data);
    const time = async (): Promise<number> => {
      signal?.throwIfAborted();
      const { record } = await team.step(1, () => sliceBatch(whole, { first: 0, count }), size);
      return (record.seconds - record.time.optimizer) / count;
    };
    return Math.min(await time(), await time());
  };
  return team.withModel({ architecture, origin, config, checkpoint: undefined }, async () => {
    let best = { size: 1, seconds: Number.POSITIVE_INFINITY };
    for (const size of candidates(config, memory.largestMicroBatch)) {
      const seconds = await secondsEach(size).catch((error: Error) => {
        if (size === 1 || error.name === "RankError" || !OUT_OF_MEMORY.test(error.message)) throw error;
        return Number.POSITIVE_INFINITY;
      });
      if (seconds * LEAST_GAIN < best.seconds) best = { size, seconds };
      else if (size > 2 * best.size || seconds === Number.POSITIVE_INFINITY) break;
    }
    return best.size;
  });
}
