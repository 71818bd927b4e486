import type { Communicator, Shared, Span, TensorCollectives, Wait } from "@offramp/core-parallel";
import type { Ops, Variable } from "@offramp/kernels";
import { GradientBuckets } from "./gradient-buckets.js";
import type { Part, Trainable } from "./placement.js";
import { allOf, inBuckets, type Slot, scaleSlots } from "./slot.js";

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
  readonly #collectives: TensorCollectives<Variable>;
  /** Below ZeRO 2, if there are several ranks. */
  readonly #buckets: GradientBuckets | undefined;
  #backward: "last" | "earlier" | undefined;
  /** From ZeRO 2 on: ends the sum of the gradients that were handed in last. */
  #finishHandingIn: (() => void) | undefined;

  constructor(
    private readonly ops: Ops,
    private readonly parameters: readonly Trainable[],
    private readonly ranks: Communicator,
    private readonly zero: number,
    /** By data rank. Without ZeRO every rank updates every row. */
    rowsOf: (parameter: Trainable) => readonly Span[],
    backwardOrder: readonly Part[],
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
      const value = zero < 3 ? { ...own, tensor: parameter.value } : allOf(ops.variable(shape));
      const gradient = zero < 2 ? { ...own, tensor: parameter.gradient as Variable } : allOf(ops.variable(shape));
      pieces.set(parameter, { parameter, rows, shape, value, gradient });
    }
    this.pieces = pieces;
    this.#collectives = ranks.tensors(ops);
    if (ranks.size > 1 && zero < 2)
      this.#buckets = new GradientBuckets(parameters, backwardOrder, (bucket) => this.#startSum(bucket));
  }

  #shared(parameters: readonly Trainable[], kind: "value" | "gradient"): Shared<Variable>[] {
    return parameters.map((one) => ({ tensor: one[kind] as Variable, shares: this.#spans.get(one) as Span[] }));
  }

  /** Of those that have a piece here: the piece's own slot, and its place in the parameter's whole variable. */
  #placesOf(parameters: readonly Trainable[], kind: "value" | "gradient"): { own: Slot; inWhole: Slot }[] {
    return parameters.flatMap((parameter) => {
      const [own, span] = [this.pieces.get(parameter)?.[kind], this.#spans.get(parameter)?.[this.ranks.rank] as Span];
      return own ? [{ own, inWhole: { tensor: parameter[kind] as Variable, ...span } }] : [];
    });
  }

  #startSum(bucket: readonly Trainable[]): Wait {
    if (this.zero > 0) return this.#collectives.reduceScatter(this.#shared(bucket, "gradient"));
    return this.#collectives.allReduce(bucket.map(({ gradient }) => allOf(gradient as Variable)));
  }

  #gatherValues(parameters: readonly Trainable[]): void {
    const waits = inBuckets(parameters).map((bucket) => this.#collectives.allGather(this.#shared(bucket, "value")));
    for (const wait of waits) wait();
  }

  #fetchValues(parameters: readonly Trainable[]): void {
    for (const parameter of parameters) parameter.value = this.ops.variable(parameter.shape, "brief");
    this.ops.combine(
      this.#placesOf(parameters, "value").map(({ own, inWhole }) => ({ target: inWhole, source: own })),
      0,
    );
    this.#gatherValues(parameters);
  }

  /** Takes the gradients from their parameters. In a backward pass, their sum then overlaps the next part's step. */
  #handInGradients(parameters: readonly Trainable[]): void {
    if (parameters.length === 0) return;
    this.#finishHandingIn?.();
    const waits = inBuckets(parameters).map((bucket) => this.#startSum(bucket));
    const terms = this.#placesOf(parameters, "gradient").map(({ own, inWhole }) => ({ target: own, source: inWhole }));
    const wholes = parameters.map(({ gradient }) => gradient as Variable);
    for (const parameter of parameters) {
      parameter.gradient = undefined;
      this.#withGradients.delete(parameter);
    }
    this.#finishHandingIn = () => {
      this.#finishHandingIn = undefined;
      for (const wait of waits) wait();
      this.ops.combine(terms, 1);
      for (const whole of wholes) whole.dispose();
    };
    if (!this.#backward) this.#finishHandingIn();
  }

  /** Makes those of `parameters` that are ours whole, with gradients if `learning`, until its result is called. All data ranks must. */
  hold(parameters: Part, learning: boolean): () => void {
    if (this.zero < 2) {
      if (learning) this.#buckets?.checkOpen(parameters);
      return learning && this.#backward === "last" ? () => this.#buckets?.passed(parameters) : () => {};
    }
    const claim = (held: Set<Trainable>): Trainable[] =>
      parameters.filter((parameter) => this.#spans.has(parameter) && !held.has(parameter) && held.add(parameter));
    const fetched = this.zero === 3 ? claim(this.#withValues) : [];
    const learners = learning ? claim(this.#withGradients) : [];
    this.#fetchValues(fetched);
    for (const parameter of learners) parameter.gradient = this.ops.variable(parameter.shape, "brief");
    return () => {
      this.#handInGradients(learners);
      for (const parameter of fetched) {
        parameter.value.dispose();
        this.#withValues.delete(parameter);
      }
    };
  }

  /** As `Optimizer.backward`. */
  backward<Result>(pass: () => Result, isLast: boolean): Result {
    this.#backward = isLast ? "last" : "earlier";
    const result = pass();
    this.#backward = undefined;
    this.#finishHandingIn?.();
    return result;
  }

  /** After the last micro-batch. From ZeRO 2 on, each `hold` has done its part already. */
  reduceGradients(): void {
    this.#buckets?.finish();
    if (this.zero !== 1) return;
    const others = this.#shared(this.parameters, "gradient").flatMap(({ tensor, shares }) => {
      const { first, count } = shares[this.ranks.rank] as Span;
      return [
        { tensor, first: 0, count: first },
        { tensor, first: first + count, count: tensor.size - first - count },
      ];
    });
    scaleSlots(this.ops, others, 0);
  }

  /** After the update. */
  publishValues(): void {
    if (this.zero === 1 || this.zero === 2) this.#gatherValues(this.parameters);
  }

  /** The variables that it has made, apart from those that it has given to the parameters. */
  get variables(): Variable[] {
    return [...this.pieces.values()].flatMap(({ value, gradient }) => [
      ...(this.zero === 3 ? [value.tensor] : []),
      ...(this.zero >= 2 ? [gradient.tensor] : []),
    ]);
  }
}
