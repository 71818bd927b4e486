export const DEVICES = ["cuda", "mps", "cpu"] as const;
export type DeviceName = (typeof DEVICES)[number];

export interface BenchOptions {
  /** Empty for all of the benchmark's own. */
  readonly models: readonly string[];
  readonly rounds: number;
  readonly threads: number;
  /** The contenders to run, where not all are wanted. */
  readonly only?: readonly string[];
  /** For `decode` and `quality`: rounded copies of the one model, how much held-out text, and whether to keep to AVX2. */
  readonly copies?: readonly string[];
  readonly tokens?: number;
  readonly avx2?: boolean;
  /** For `decode`: to compare ours with itself, on more rows and requests. */
  readonly scaling?: boolean;
  /** These three are for `train`. The precision is by default the backend's fastest. */
  readonly backend?: "native" | "torch";
  readonly device?: DeviceName;
  readonly precision?: "fp32" | "bf16" | "fp16";
}
