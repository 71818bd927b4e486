import type { RunHooks } from "@offramp/trainer";

export interface QuantizeProgress {
  /** They count tokens, steps and weight types. A total may change with the speed. */
  readonly phase: "writing text" | "calibrating" | "comparing";
  readonly done: number;
  readonly total: number;
}

export interface QuantizeHooks extends Pick<RunHooks, "onNotice" | "onDownload" | "onData"> {
  /** Aborting it keeps the work so far, and rejects with its reason. */
  readonly signal?: AbortSignal;
  readonly onProgress?: (progress: QuantizeProgress) => void;
}
