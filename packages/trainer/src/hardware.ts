import type { Backend } from "@offramp/kernels";

/** What rank 0 runs on. */
export interface Hardware extends Pick<Backend, "name" | "device" | "precision" | "onHost"> {
  /** The total memory of the smallest of the ranks' GPUs, if the backend can tell. */
  readonly memoryBytes?: number | undefined;
}
