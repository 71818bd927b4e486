export interface BenchOptions {
  /** Empty for all of the benchmark's own. */
  readonly models: readonly string[];
  readonly rounds: number;
  readonly threads: number;
  /** The contenders to run, where not all are wanted. */
  readonly only?: readonly string[];
}
