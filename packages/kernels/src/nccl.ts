import type { Region } from "./regions.js";

/** A call of the NCCL function of this name, on fp32 numbers. Each reduction is a sum. */
export interface NcclCall {
  readonly kind: "allReduce" | "reduceScatter" | "allGather" | "reduce" | "broadcast" | "send" | "receive";
  /** Of a call that has both, a rank may leave out the one that NCCL ignores there. */
  readonly source?: Omit<Region, "rows"> | undefined;
  /** Of a variable. */
  readonly target?: Omit<Region, "rows"> | undefined;
  /** The root or the peer. */
  readonly rank?: number | undefined;
}

/** The NCCL, or on ROCm the RCCL, that PyTorch has loaded. `Communicator.tensors` is the way to use it. */
export interface Nccl {
  /** Such as "2.28.9". */
  readonly version: string;
  /** One rank of a group makes it, and gives it to the others. */
  uniqueId(): Int32Array;
  /**
   * Waits for the group's other ranks. The result starts some calls as one, on a stream beside that of the ops and
   * after all that is queued there. What it returns makes later ops wait for them. Neither holds up the host, but for
   * the first use of a connection. The tensors may be disposed at once, and must not change before the wait.
   */
  join(id: Int32Array, size: number, rank: number): (calls: readonly NcclCall[]) => () => void;
}
