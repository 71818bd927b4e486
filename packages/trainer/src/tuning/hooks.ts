import type { BackendOptions } from "@offramp/kernels";
import type { RunHooks } from "../run.js";
import type { Writer } from "./own-text.js";

export interface TuningHooks extends RunHooks {
  /** `loadGenerator` from `@offramp/text-generation`, with which the model writes its own text. */
  readonly loadGenerator: (
    model: string,
    options: Pick<BackendOptions, "backend" | "device" | "threads"> & {
      readonly maxSequences: number;
      readonly prefillChunk: number;
      readonly prefixCacheTokens: number;
      readonly signal: AbortSignal | undefined;
    },
  ) => Promise<Writer>;
  /** Counts the sequences that the model has written, or read from the data. The total follows its speed. */
  readonly onStates?: (progress: { source: "model" | "data"; done: number; total: number }) => void;
}
