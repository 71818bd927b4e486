import type { DecodingOps, WeightType } from "./decoding.js";
import type { Hessian } from "./hessian.js";
import type { MatrixStorage } from "./matrix-storage.js";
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
  /** If its packed matrices can be kept in files. */
  readonly matrixStorage?: MatrixStorage;
  /** Names the GPU, if its driver does. Two processes that have the same one are sharing a GPU. */
  readonly gpuId?: string;
  /** The device's own memory now, if it has any and the backend can tell. */
  memory?(): DeviceMemory | undefined;
  /** For calibrating the rounding of a matrix with so many inputs. Only the native backend has it. */
  hessian?(inputs: number): Hessian;
  /** Runs `work` and, if that fails, disposes every tensor that it made. Only a backend that never collects them has it. */
  freeingOnFailure?<Result>(work: () => Promise<Result>): Promise<Result>;
  /**
   * How many tensors in this thread are not yet disposed, for finding leaks. The backends of one name share a count,
   * as do `tensorflow` and `reference`.
   */
  readonly liveTensors: number;
}

export interface BackendOptions {
  /** Default: `torch` for a GPU, or `tensorflow` for `cuda` if only that is set up; else `native`, or `reference` if the addon cannot be built. */
  readonly backend?: BackendName | undefined;
  /** `auto` takes a GPU if torch is set up, or the backend is `tensorflow`, and there is one. `cuda` (NVIDIA's or AMD's) or `mps` (Apple's) without one is an error. */
  readonly device?: "auto" | "cpu" | "cuda" | "mps" | undefined;
  /** Default: the CPUs that this process may use. */
  readonly threads?: number | undefined;
  /** Of a process among those of its host. It picks the GPU. */
  readonly localRank?: number | undefined;
  /** Default: `fp32`. `fastest` goes by the CPU's instruction set, or the GPU's. With `int16` or `int8`, `auto` stays on `native`. */
  readonly precision?: Precision | "fastest" | undefined;
  /** Says that the model will start from random weights, for which `fastest` may be narrower. */
  readonly fromScratch?: boolean | undefined;
  /** What a model's weights will be rounded to. With `int8` or `int4`, `auto` stays on `native`. */
  readonly weightType?: WeightType | undefined;
  /** Hears what a user should be told: that an addon is being compiled, or that a GPU or the slow backend is in use. */
  readonly onNotice?: ((message: string) => void) | undefined;
}
