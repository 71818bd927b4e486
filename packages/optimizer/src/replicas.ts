import type { Communicator, Span } from "@offramp/core-parallel";
import type { Ops, Variable } from "@offramp/kernels";
import { sizeOf, type Trainable } from "./placement.js";
import { allOf, editSlots, inBuckets, type Slot, within } from "./slot.js";

/** The rows of a parameter that this rank updates. */
export interface Piece {
  readonly parameter: Trainable;
  readonly rows: Span;
  /** Of a variable that has just these numbers. */
  readonly shape: readonly number[];
  readonly value: Slot;
  /** Summed over the data ranks, once `reduceGradients` has run. The rest of its variable is then zeros. */
  readonly gradient: Slot;
}

/** Keeps the data ranks' copies of some parameters alike, and shares out as much of them as the ZeRO stage says. */
export class Replicas {
  /** Of those parameters of which this rank has any rows, in their order. */
  readonly pieces: ReadonlyMap<Trainable, Piece>;
  /** Each data rank's numbers. */
  readonly #spans: Map<Trainable, Span[]> = new Map();
  readonly #withValues: Set<Trainable> = new Set();
  readonly #withGradients: Set<Trainable> = new Set();

  constructor(
    private readonly ops: Ops,
    private readonly parameters: readonly Trainable[],
    private readonly ranks: Communicator,
    private readonly zero: number,
    /** By data rank. Without ZeRO every rank updates every row. */
    rowsOf: (parameter: Trainable) => readonly Span[],
  ) {
    const pieces: Map<Trainable, Piece> = new Map();
    for (const parameter of parameters) {
      const [allRows = 1, width = 1] = parameter.shape;
      const numbersOf = ({ first, count }: Span): Span => ({ first: first * width, count: count * width });
      const rows = zero === 0 ? { first: 0, count: allRows } : (rowsOf(parameter)[ranks.rank] as Span);
      const own = numbersOf(rows);
      this.#spans.set(parameter, rowsOf(parameter).map(numbersOf));
      if (zero < 2) parameter.gradient ??= ops.variable(parameter.shape);
      if (own.count === 0) continue;
      const shape = rows.count === allRows ? parameter.shape : [own.count];
      const value = zero < 3 ? { ...own, variable: parameter.value } : allOf(ops.variable(shape));
      const gradient = zero < 2 ? { ...own, variable: parameter.gradient as Variable } : allOf(ops.variable(shape));
      pieces.set(parameter, { parameter, rows, shape, value, gradient });
    }
    this.pieces = pieces;
  }

  /** Lends a variable of each parameter on the host, as each data rank's share of them all. */
  #editShares(
    parameters: readonly Trainable[],
    kind: "value" | "gradient",
    change: (shares: Float32Array[][], parameters: readonly Trainable[]) => void,
  ): void {
    if (this.ranks.size === 1) return;
    for (const bucket of inBuckets(parameters, ({ shape }) => sizeOf(shape))) {
      editSlots(
        this.ops,
        bucket.map((parameter) => allOf(parameter[kind] as Variable)),
        (views) => {
          const shareOf = (rank: number): Float32Array[] =>
            bucket.map((parameter, at) =>
              within(views[at] as Float32Array, this.#spans.get(parameter)?.[rank] as Span),
            );
          change(
            Array.from({ length: this.ranks.size }, (_, rank) => shareOf(rank)),
            bucket,
          );
        },
      );
    }
  }

  #fetchValues(parameters: readonly Trainable[]): void {
    for (const parameter of parameters) parameter.value = this.ops.variable(parameter.shape, "brief");
    this.#editShares(parameters, "value", (shares, bucket) => {
      for (const [at, parameter] of bucket.entries()) {
        const piece = this.pieces.get(parameter);
        if (piece) shares[this.ranks.rank]?.[at]?.set(this.ops.view(piece.value.variable));
      }
      this.ranks.allGather(shares);
    });
  }

  #handInGradients(parameters: readonly Trainable[]): void {
    const { ops } = this;
    this.#editShares(parameters, "gradient", (shares, bucket) => {
      this.ranks.reduceScatter(shares);
      for (const [at, parameter] of bucket.entries()) {
        const sum = this.pieces.get(parameter)?.gradient.variable;
        if (!sum) continue;
        const [values, term] = [ops.view(sum), shares[this.ranks.rank]?.[at] as Float32Array];
        for (let index = 0; index < values.length; index++) (values[index] as number) += term[index] as number;
        ops.assign(sum, values);
      }
    });
  }

  /** Makes those of `parameters` that are ours whole, with gradients if `learning`, until its result is called. All data ranks must. */
  hold(parameters: readonly Trainable[], learning: boolean): () => void {
    if (this.zero < 2) return () => {};
    const claim = (held: Set<Trainable>): Trainable[] =>
      parameters.filter((parameter) => this.#spans.has(parameter) && !held.has(parameter) && held.add(parameter));
    const fetched = this.zero === 3 ? claim(this.#withValues) : [];
    const learners = learning ? claim(this.#withGradients) : [];
    this.#fetchValues(fetched);
    for (const parameter of learners) parameter.gradient = this.ops.variable(parameter.shape, "brief");
    return () => {
      this.#handInGradients(learners);
      for (const parameter of learners) {
        parameter.gradient?.dispose();
        parameter.gradient = undefined;
        this.#withGradients.delete(parameter);
      }
      for (const parameter of fetched) {
        parameter.value.dispose();
        this.#withValues.delete(parameter);
      }
    };
  }

  /** After the last micro-batch. From ZeRO 2 on, each `hold` has done its part already. */
  reduceGradients(): void {
    if (this.zero >= 2) return;
    this.#editShares(this.parameters, "gradient", (shares) => {
      this.ranks.reduceScatter(shares);
      if (this.zero === 0) this.ranks.allGather(shares);
      else for (const values of shares.toSpliced(this.ranks.rank, 1).flat()) values.fill(0);
    });
  }

  /** After the update. */
  publishValues(): void {
    if (this.zero === 1 || this.zero === 2)
      this.#editShares(this.parameters, "value", (shares) => this.ranks.allGather(shares));
  }

  /** The variables that it has made, apart from those that it has given to the parameters. */
  get variables(): Variable[] {
    return [...this.pieces.values()].flatMap(({ value, gradient }) => [
      ...(this.zero === 3 ? [value.variable] : []),
      ...(this.zero >= 2 ? [gradient.variable] : []),
    ]);
  }
}
