// Collectives on a backend's tensors. This package imports no backend, so it states the little that it needs of one.
import type { Span } from "../shares.js";

export interface Sized {
  readonly shape: readonly number[];
  readonly size: number;
  dispose(): void;
}

/** Some consecutive numbers of a tensor. */
export interface Slot<Tensor> extends Span {
  readonly tensor: Tensor;
}

/** A variable whose numbers are shared out. */
export interface Shared<Tensor> {
  readonly tensor: Tensor;
  /** By rank. They may differ in length, or be empty, and together cover it. */
  readonly shares: readonly Span[];
}

/** One call of an NCCL function. */
export interface DeviceCall<Tensor> {
  readonly kind: "allReduce" | "reduceScatter" | "allGather" | "reduce" | "broadcast" | "send" | "receive";
  readonly source?: Slot<Tensor> | undefined;
  readonly target?: Slot<Tensor> | undefined;
  readonly rank?: number | undefined;
}

export type Wait = () => void;
export type StartCalls<Tensor> = (calls: readonly DeviceCall<Tensor>[]) => Wait;

export interface DeviceLibrary<Tensor> {
  uniqueId(): Int32Array;
  join(id: Int32Array, size: number, rank: number): StartCalls<Tensor>;
}

/** As `Ops` of @offramp/kernels has them. */
export interface TensorOps<Tensor> {
  build(shape: readonly number[], fill: (values: Float32Array) => void): Tensor;
  variable(shape: readonly number[], lifetime?: "brief"): Tensor;
  view(tensor: Tensor): Float32Array;
  assign(variable: Tensor, values: Float32Array): void;
  scale(input: Tensor, factor: number): Tensor;
  nccl?(): DeviceLibrary<Tensor> | undefined;
}

/**
 * A group's collectives on tensors, in fp32. Those that give a `Wait` change variables in place, at any time up to its one
 * call, and nothing else may use those variables until then. A GPU starts at once, beside the ops that follow. A host has
 * no core to spare, and does the work in the wait. So ranks must start in one order, and also wait in one order.
 */
export interface TensorCollectives<Tensor> {
  /** Overwrites each slot with the sum of every rank's. No two may be of one variable. */
  allReduce(slots: readonly Slot<Tensor>[]): Wait;
  /** Overwrites this rank's share of each with the sum of every rank's. The other shares then hold anything. */
  reduceScatter(variables: readonly Shared<Tensor>[]): Wait;
  /** Overwrites each share with that of the rank whose it is. */
  allGather(variables: readonly Shared<Tensor>[]): Wait;
  /** The sum of every rank's `term`. */
  sum(term: Tensor): Tensor;
  /** This rank's share of that sum, in `shape`. */
  shareOfSum(term: Tensor, shares: readonly Span[], shape: readonly number[]): Tensor;
  /** A tensor of `shape` that has each rank's `own` as its share. */
  gather(own: Tensor, shares: readonly Span[], shape: readonly number[]): Tensor;
  /** Sends tensors and fills variables, all at once. Every rank of the group must call it, if only with nothing. */
  exchange(sends: readonly Addressed<Tensor>[], receives: readonly Addressed<Tensor>[]): void;
  /**
   * Sends a copy. On a GPU, all of this rank's later traffic waits until the peer has started to receive it, so two
   * ranks must never both begin by sending to each other.
   */
  send(tensor: Tensor, to: number): void;
  /** Starts to receive. The result, which is called once, waits for the tensor. */
  receive(shape: readonly number[], from: number): () => Tensor;
}

export type Addressed<Tensor> = readonly [rank: number, tensor: Tensor];
