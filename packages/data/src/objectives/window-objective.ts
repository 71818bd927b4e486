import type { ArrangedBatch } from "./rows.js";

/** Makes batches from windows of a token stream. */
export interface WindowObjective {
  /** The tokens in a window. */
  readonly window: number;
  /** How often a window must be drawn for about all of it to be used. */
  readonly samplesInWindow: number;
  /** `key` names the batch. The same key and windows give the same batch. */
  batchOf(windows: readonly Int32Array[], key: readonly (string | number)[]): ArrangedBatch;
}
