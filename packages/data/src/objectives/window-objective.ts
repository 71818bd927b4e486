import type { ArrangedBatch } from "./rows.js";

/** Makes batches from windows of a token stream. */
export interface WindowObjective {
  /** The tokens in a window. */
  readonly window: number;
  /** A sample may use only some of a window. These parts of it make one each, and together use about all of it. */
  piecesOf(window: Int32Array): Int32Array[];
  /** `key` names the batch. The same key and windows give the same batch. */
  batchOf(windows: readonly Int32Array[], key: readonly (string | number)[]): ArrangedBatch;
}
