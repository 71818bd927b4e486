import type { DecodingOps } from "./decoding.js";
import type { Ops, Precision } from "./ops.js";

export type BackendName = "native" | "torch" | "tensorflow" | "reference";

/** In bytes. */
export interface DeviceMemory {
  readonly total: number;
  /** What new tensors can still take. */
  readonly free: number;
  /** The most that this process's tensors have taken. */
  readonly peak: number;
}

export interface Backend extends Ops, DecodingOps {
  readonly name: BackendName;
  readonly precision: Precision;
  /** What really runs the ops, such as "CPU (avx512-bf16, 8 threads)" or "GPU 0". */
  readonly device: string;
  /** Whether tensors live in the host's memory. */
  readonly onHost: boolean;
  /** The device's own memory now, if it has any and the backend can tell. */
  memory?(): DeviceMemory | undefined;
  /** Runs `work` and, if that fails, disposes every tensor that it made. Only a backend that never collects them has it. */
  freeingOnFailure?<Result>(work: () => Promise<Result>): Promise<Result>;
  /**
   * How many tensors in this thread are not yet disposed, for finding leaks. The backends of one name share a count,
   * as do `tensorflow` and `reference`.
   */
  readonly liveTensors: number;
}

export interface BackendOptions {
  /** Default: `tensorflow` for the device `cuda`; else `native`, or `reference` if the addon cannot be built. */
  readonly backend?: BackendName | undefined;
  /** `auto` takes a GPU if the backend is `tensorflow` and finds one. `cuda` without one is an error. */
  readonly device?: "auto" | "cpu" | "cuda" | undefined;
  /** Default: the CPUs that this process may use. */
  readonly threads?: number | undefined;
  /** Of a process among those of its host. It picks the GPU. */
  readonly localRank?: number | undefined;
  /** Default: `fp32`. `fastest` goes by the CPU's instruction set. */
  readonly precision?: Precision | "fastest" | undefined;
  /** Hears what a user should be told: that the addon is being compiled, or that the slow backend is in use. */
  readonly onNotice?: ((message: string) => void) | undefined;
}
