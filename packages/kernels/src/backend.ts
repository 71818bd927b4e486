import type { DecodingOps } from "./decoding.js";
import type { Ops, Precision } from "./ops.js";

export type BackendName = "native" | "tensorflow" | "reference";

export interface Backend extends Ops, DecodingOps {
  readonly name: BackendName;
  readonly precision: Precision;
  /** What really runs the ops, such as "CPU (avx512-bf16, 8 threads)" or "GPU 0". */
  readonly device: string;
  /** Whether tensors live in the host's memory. */
  readonly onHost: boolean;
  /**
   * How many tensors in this thread are not yet disposed, for finding leaks. All `native` backends share one count,
   * and the other two share another.
   */
  readonly liveTensors: number;
}
