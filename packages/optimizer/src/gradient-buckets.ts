import type { Wait } from "@offramp/core-parallel";
import { type Part, sizeOf, type Trainable } from "./placement.js";
import { BUCKET_NUMBERS, inBuckets } from "./slot.js";

/** A small model gets smaller buckets, so that most of its traffic overlaps too. */
const SMALL_MODEL_BUCKETS = 8;

/**
 * Starts to sum a step's gradients during its last backward pass, a bucket at a time. The buckets and their order follow
 * from the model alone, so data ranks agree on them whichever layers each has dropped.
 */
export class GradientBuckets {
  /** Each part's place in a backward pass. */
  readonly #places: Map<Part, number>;
  /** `place` is that of the last part that reads any of its parameters. */
  readonly #buckets: { parameters: Trainable[]; place: number }[];
  /** These two are of the buckets that have started in this step. */
  readonly #waits: Wait[] = [];
  readonly #started: Set<Trainable> = new Set();

  constructor(
    parameters: readonly Trainable[],
    backwardOrder: readonly Part[],
    private readonly startSum: (bucket: readonly Trainable[]) => Wait,
  ) {
    const lastUses = new Map(backwardOrder.flatMap((part, place) => part.map((parameter) => [parameter, place])));
    const lastUse = (parameter: Trainable): number => lastUses.get(parameter) ?? backwardOrder.length;
    const total = parameters.reduce((sum, { shape }) => sum + sizeOf(shape), 0);
    this.#places = new Map(backwardOrder.map((part, place) => [part, place]));
    this.#buckets = inBuckets(
      parameters.toSorted((one, other) => lastUse(one) - lastUse(other)),
      Math.min(BUCKET_NUMBERS, total / SMALL_MODEL_BUCKETS),
    ).map((bucket) => ({ parameters: bucket, place: lastUse(bucket.at(-1) as Trainable) }));
  }

  /** A term that came after its bucket had left would be lost without a sign. */
  checkOpen(parameters: readonly Trainable[]): void {
    const late = parameters.find((parameter) => this.#started.has(parameter));
    if (late) throw new Error(`${late.name} is learning after its gradient has gone to the other ranks`);
  }

  /** Says that this part has had its last backward step, and so has any before it that is going to. */
  passed(part: Part): void {
    this.#startUpTo(this.#places.get(part) ?? -1);
  }

  /** Starts the rest, and waits for all. */
  finish(): void {
    this.#startUpTo(Number.POSITIVE_INFINITY);
    for (const wait of this.#waits.splice(0)) wait();
    this.#started.clear();
  }

  #startUpTo(reached: number): void {
    for (const { parameters, place } of this.#buckets.slice(this.#waits.length)) {
      if (place > reached) return;
      this.#waits.push(this.startSum(parameters));
      for (const parameter of parameters) this.#started.add(parameter);
    }
  }
}
