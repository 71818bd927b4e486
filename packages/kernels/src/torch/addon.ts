/** A tensor of ATen's. A temporary one lasts until its scope ends, and a kept one until it is dropped. */
export type Handle = number & { readonly isHandle: true };

/** As c10::ScalarType numbers them. */
export const TYPES = { int32: 3, int64: 4, fp16: 5, fp32: 6, bf16: 15 } as const;
export type ScalarType = (typeof TYPES)[keyof typeof TYPES];

/** The functions of native/torch/collectives.h. */
export interface Collectives {
  /** As NCCL_VERSION_CODE. */
  version(): number;
  uniqueId(id: Int32Array): void;
  /** Gives the communicator's number. */
  join(id: Int32Array, size: number, rank: number): number;
  /** Each list has an item for every call. Gives a number for `wait`. */
  start(communicator: number, kinds: number[], ranks: number[], sources: Handle[], targets: Handle[]): number;
  wait(work: number): void;
  /** Ends all that is under way. Nothing can be started afterwards. */
  abort(): void;
}

export type HostArray = Float32Array | Int32Array;

/** One thread's use of one device: the functions of native/torch/addon.cc. */
export interface Session {
  /** An operator, which takes its schema's arguments in order. One left undefined has its default, and a device is always this one. */
  bind(name: string, overload: string): unknown;
  /** How many temporaries there are. */
  depth(): number;
  /** Frees all the temporaries past the first `depth`. */
  unwind(depth: number): void;
  keep(tensor: Handle): Handle;
  drop(kept: Handle): void;
  shapeOf(tensor: Handle): number[];
  typeOf(tensor: Handle): ScalarType;
  /** A new tensor. It does not wait for the device, so it overlaps the work that is queued there. */
  upload(values: HostArray, shape: readonly number[], type: ScalarType): Handle;
  /** Overwrites a tensor, and waits. */
  write(target: Handle, values: HostArray): void;
  /** Fills `values`, and waits. */
  read(source: Handle, values: HostArray): void;
  /** Autograd's, for `inputs` that were marked with `requiresGrad` before `output` was made from them. */
  gradients(output: Handle, inputs: readonly Handle[], outputGradient: Handle): Handle[];
  /**
   * For the whole process, until the next call. ATen prefers cuDNN's attention on an H100 or a B200. It is the fastest
   * there, but takes about half a second to build a plan for each new shape.
   */
  allowCudnnAttention(allowed: boolean): void;
  /** Operator calls, uploads and reads so far, and the handles that are in use. */
  counts(): [calls: number, uploads: number, reads: number, handles: number];
  /** Of a CUDA or ROCm GPU, in bytes. */
  memory(): [total: number, free: number, peak: number];
  /** Undefined if the wheel has no NCCL. */
  collectives(): Collectives | undefined;
}

export interface Addon {
  /** A device as PyTorch writes it, with an index if it is a GPU: "cpu", "cuda:1", "mps:0" or "meta". */
  open(device: string): Session;
  /** What the driver does not tell is empty or 0. `warning` is ATen's reason for finding none, if it gave one. */
  gpus(): [gpus: [name: string, bytes: number, uuid: string][], driverVersion: number, warning: string];
  /** Gives back what the allocator of each GPU that this thread has opened keeps for reuse. */
  emptyCache(): void;
  setThreads(threads: number): void;
}
