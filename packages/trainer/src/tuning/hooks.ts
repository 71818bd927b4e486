import type { Generator, OpeningOptions } from "../assessment/generator.js";
import type { RunHooks } from "../run.js";
import type { Writer } from "./own-text.js";

export interface TuningHooks extends RunHooks {
  /** `loadGenerator` from `@offramp/text-generation`, with which the model writes its own text and is timed. */
  readonly loadGenerator?: (
    model: string,
    options: OpeningOptions & { maxSequences?: number; prefillChunk?: number; prefixCacheTokens?: number },
  ) => Promise<Writer & Generator>;
  /** Counts the sequences that the model has written, or read from the data. The total follows its speed. */
  readonly onStates?: (progress: { source: "model" | "data"; done: number; total: number }) => void;
}
