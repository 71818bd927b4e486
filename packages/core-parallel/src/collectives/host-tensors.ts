import type { Span } from "../shares.js";
import type { Message } from "./endpoint.js";
import type { Addressed, Shared, Sized, Slot, TensorCollectives, TensorOps, Wait } from "./tensors.js";

/** What this needs of a `Communicator`. */
interface Ranks {
  readonly rank: number;
  readonly size: number;
  allReduce(numbers: readonly Float32Array[]): void;
  reduceScatter(shares: readonly (readonly Float32Array[])[]): void;
  allGather(shares: readonly (readonly Float32Array[])[]): void;
  exchange(sends: readonly Message[], receives: readonly Message[]): void;
  send(values: Float32Array, to: number): void;
  receive(values: Float32Array, from: number): void;
}

const within = (values: Float32Array, { first, count }: Span): Float32Array => values.subarray(first, first + count);

/** Collectives on views of the tensors, which cost nothing on the native backend and are copies on the others. */
export class HostTensors<Tensor extends Sized> implements TensorCollectives<Tensor> {
  /** By sender, in the order in which they will come. */
  readonly #expected: Map<number, (() => void)[]> = new Map();

  constructor(
    private readonly ops: TensorOps<Tensor>,
    private readonly ranks: Ranks,
  ) {}

  /** Lends the variables' numbers, and keeps what `change` does to them. */
  #edit(variables: readonly Tensor[], change: (views: Float32Array[]) => void): void {
    const views = variables.map((variable) => this.ops.view(variable));
    change(views);
    for (const [at, variable] of variables.entries()) this.ops.assign(variable, views[at] as Float32Array);
  }

  #onShares(variables: readonly Shared<Tensor>[], kind: "reduceScatter" | "allGather"): Wait {
    const sharesOf = (views: Float32Array[], rank: number): Float32Array[] =>
      variables.map(({ shares }, at) => within(views[at] as Float32Array, shares[rank] as Span));
    return () =>
      this.#edit(
        variables.map(({ tensor }) => tensor),
        (views) => this.ranks[kind](Array.from({ length: this.ranks.size }, (_, rank) => sharesOf(views, rank))),
      );
  }

  allReduce(slots: readonly Slot<Tensor>[]): Wait {
    return () =>
      this.#edit(
        slots.map(({ tensor }) => tensor),
        (views) => this.ranks.allReduce(slots.map((slot, at) => within(views[at] as Float32Array, slot))),
      );
  }

  reduceScatter(variables: readonly Shared<Tensor>[]): Wait {
    return this.#onShares(variables, "reduceScatter");
  }

  allGather(variables: readonly Shared<Tensor>[]): Wait {
    return this.#onShares(variables, "allGather");
  }

  sum(term: Tensor): Tensor {
    return this.ops.build(term.shape, (sum) => {
      sum.set(this.ops.view(term));
      this.ranks.allReduce([sum]);
    });
  }

  shareOfSum(term: Tensor, shares: readonly Span[], shape: readonly number[]): Tensor {
    const { rank } = this.ranks;
    const values = this.ops.view(term);
    return this.ops.build(shape, (own) => {
      own.set(within(values, shares[rank] as Span));
      this.ranks.reduceScatter(shares.map((share, at) => [at === rank ? own : within(values, share)]));
    });
  }

  gather(own: Tensor, shares: readonly Span[], shape: readonly number[]): Tensor {
    return this.ops.build(shape, (values) => {
      within(values, shares[this.ranks.rank] as Span).set(this.ops.view(own));
      this.ranks.allGather(shares.map((share) => [within(values, share)]));
    });
  }

  exchange(sends: readonly Addressed<Tensor>[], receives: readonly Addressed<Tensor>[]): void {
    this.#edit(
      receives.map(([, variable]) => variable),
      (views) =>
        this.ranks.exchange(
          sends.map(([rank, tensor]) => [rank, this.ops.view(tensor)]),
          receives.map(([rank], at) => [rank, views[at] as Float32Array]),
        ),
    );
  }

  send(tensor: Tensor, to: number): void {
    this.ranks.send(this.ops.view(tensor), to);
  }

  receive(shape: readonly number[], from: number): () => Tensor {
    const queue = this.#expected.get(from) ?? [];
    this.#expected.set(from, queue);
    let arrived: Tensor | undefined;
    queue.push(() => {
      arrived = this.ops.build(shape, (values) => this.ranks.receive(values, from));
    });
    return () => {
      while (!arrived) (queue.shift() as () => void)();
      return arrived;
    };
  }
}
