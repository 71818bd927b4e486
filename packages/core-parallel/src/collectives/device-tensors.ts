import type { Span } from "../shares.js";
import type { Addressed, DeviceCall, Shared, Sized, Slot, TensorCollectives, TensorOps, Wait } from "./tensors.js";

const allOf = <Tensor extends Sized>(tensor: Tensor): Slot<Tensor> => ({ tensor, first: 0, count: tensor.size });

/**
 * The calls that scatter a sum of `whole`, or gather it, for a rank whose share goes to `own` or comes from there. NCCL's
 * own two need equal shares, so others take a call each, with the share's rank as its root.
 */
export function callsOnShares<Tensor extends Sized>(
  kind: "reduceScatter" | "allGather",
  { tensor, shares }: Shared<Tensor>,
  ownRank: number,
  own: Slot<Tensor> = { tensor, ...(shares[ownRank] as Span) },
): DeviceCall<Tensor>[] {
  const between = (inWhole: Slot<Tensor>, outside?: Slot<Tensor>): Pick<DeviceCall<Tensor>, "source" | "target"> =>
    kind === "reduceScatter" ? { source: inWhole, target: outside } : { source: outside, target: inWhole };
  const even = tensor.size / shares.length;
  if (shares.every(({ first, count }, rank) => count === even && first === rank * even))
    return [{ kind, ...between(allOf(tensor), own) }];
  return shares.map((share, rank) => ({
    kind: kind === "reduceScatter" ? "reduce" : "broadcast",
    ...between({ tensor, ...share }, rank === ownRank ? own : undefined),
    rank,
  }));
}

/** Collectives that never leave the devices. */
export class DeviceTensors<Tensor extends Sized> implements TensorCollectives<Tensor> {
  constructor(
    private readonly ops: TensorOps<Tensor>,
    private readonly rank: number,
    /** Starts calls in the whole group or, given a peer, in a group of just it and this rank, where the lower is 0. */
    private readonly start: (calls: readonly DeviceCall<Tensor>[], peer?: number) => Wait,
  ) {}

  #fill(shape: readonly number[], callsInto: (target: Tensor) => DeviceCall<Tensor>[]): Tensor {
    const target = this.ops.variable(shape, "brief");
    this.start(callsInto(target))();
    return target;
  }

  allReduce(slots: readonly Slot<Tensor>[]): Wait {
    return this.start(slots.map((slot) => ({ kind: "allReduce", source: slot, target: slot })));
  }

  reduceScatter(variables: readonly Shared<Tensor>[]): Wait {
    return this.start(variables.flatMap((variable) => callsOnShares("reduceScatter", variable, this.rank)));
  }

  allGather(variables: readonly Shared<Tensor>[]): Wait {
    return this.start(variables.flatMap((variable) => callsOnShares("allGather", variable, this.rank)));
  }

  sum(term: Tensor): Tensor {
    return this.#fill(term.shape, (sum) => [{ kind: "allReduce", source: allOf(term), target: allOf(sum) }]);
  }

  shareOfSum(term: Tensor, shares: readonly Span[], shape: readonly number[]): Tensor {
    return this.#fill(shape, (own) => callsOnShares("reduceScatter", { tensor: term, shares }, this.rank, allOf(own)));
  }

  gather(own: Tensor, shares: readonly Span[], shape: readonly number[]): Tensor {
    return this.#fill(shape, (tensor) => callsOnShares("allGather", { tensor, shares }, this.rank, allOf(own)));
  }

  exchange(sends: readonly Addressed<Tensor>[], receives: readonly Addressed<Tensor>[]): void {
    this.start([
      ...sends.map(([rank, tensor]) => ({ kind: "send", source: allOf(tensor), rank }) as const),
      ...receives.map(([rank, tensor]) => ({ kind: "receive", target: allOf(tensor), rank }) as const),
    ])();
  }

  send(tensor: Tensor, to: number): void {
    const copy = this.ops.scale(tensor, 1);
    this.start([{ kind: "send", source: allOf(copy), rank: Number(to > this.rank) }], to);
    copy.dispose();
  }

  receive(shape: readonly number[], from: number): () => Tensor {
    const target = this.ops.variable(shape, "brief");
    const wait = this.start([{ kind: "receive", target: allOf(target), rank: Number(from > this.rank) }], from);
    return () => {
      wait();
      return target;
    };
  }
}

/** The numbers that a call moves. */
export const countOf = ({ source, target }: DeviceCall<unknown>): number =>
  Math.max(source?.count ?? 0, target?.count ?? 0);

/** What a rank sends for a call on average, if the ranks form a ring. */
export function bytesSentFor(call: DeviceCall<unknown>, ranks: number): number {
  const others = (ranks - 1) / ranks;
  const times = { send: 1, receive: 0, allReduce: 2 * others }[call.kind as string] ?? others;
  return Math.round(times * countOf(call) * Float32Array.BYTES_PER_ELEMENT);
}
