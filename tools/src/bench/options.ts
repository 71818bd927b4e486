import type { Precision, WeightType } from "@offramp/kernels";

export const DEVICES = ["cuda", "mps", "cpu"] as const;
export type DeviceName = (typeof DEVICES)[number];

export interface BenchOptions {
  /** Empty for all of the benchmark's own. */
  readonly models: readonly string[];
  readonly rounds: number;
  readonly threads: number;
  /** The contenders to run, where not all are wanted. */
  readonly only?: readonly string[];
  /** For `decode`, `quality` and `exits`: rounded copies of the one model, and whether to keep to AVX2. */
  readonly copies?: readonly string[];
  readonly avx2?: boolean;
  /** For `decode` and `quality`: how much held-out text. For `lora`: the tokens of a step. */
  readonly tokens?: number;
  /** For `decode`: to compare ours with itself, on more rows and requests. */
  readonly scaling?: boolean;
  /** These five are for `exits`: which set of requests and how many of them, and whether to time them in batches. */
  readonly final?: boolean;
  readonly requests?: number;
  readonly batches?: boolean;
  readonly temperature?: number;
  readonly weightType?: WeightType;
  /** These three are for `train`. */
  readonly backend?: "native" | "torch";
  readonly device?: DeviceName;
  readonly optimizer?: "adamw" | "muon";
  /** For `train`, `learn` and `lora`: ours in each of these, or else in the backend's default. */
  readonly precisions?: readonly Precision[];
  /** These five are for `learn`: the bits per byte to reach, the steps between validations, and whether to stop there. */
  readonly target?: number;
  readonly every?: number;
  readonly stop?: boolean;
  readonly steps?: number;
  readonly seeds?: readonly number[];
}
