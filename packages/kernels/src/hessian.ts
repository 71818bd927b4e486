import type { RoundedRows } from "./grids.js";
import type { Tensor } from "./tensor.js";

/**
 * Rounds whole rows by GPTQ, so that each weight makes up for the errors of those rounded before it. It tries `trials`
 * scales of each sign for each span. A row's result depends on no other row.
 */
export type RoundWithFeedback = (
  weights: Float32Array,
  grid: "int4" | "int5" | "int6" | "int8",
  trials: number,
) => RoundedRows;

/** XᵀX over the inputs X of one matrix, which says what an error in its weights does to its outputs. */
export interface Hessian {
  /** Borrows [rows, inputs]. */
  add(rows: Tensor): void;
  /** Each input's sum of squares. */
  diagonal(): Float64Array;
  /**
   * Uses it up, for a matrix with those `inputScales`. The diagonal first grows by the share `damping`, which says how
   * little to trust the rest.
   */
  factor(inputScales: Float32Array, damping: number): RoundWithFeedback;
}
