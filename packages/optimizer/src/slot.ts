import type { Span } from "@offramp/core-parallel";
import type { Ops, Variable } from "@offramp/kernels";

/** A GPU's variables are copied to the host for a collective, at most about this many numbers at a time. */
const BUCKET_NUMBERS = 2 ** 24;

/** Some consecutive numbers of a variable. */
export interface Slot extends Span {
  readonly variable: Variable;
}

export const allOf = (variable: Variable): Slot => ({ variable, first: 0, count: variable.size });

export const isWhole = ({ variable, count }: Slot): boolean => count === variable.size;

export const within = (values: Float32Array, { first, count }: Span): Float32Array =>
  values.subarray(first, first + count);

/** Lends the slot as a variable, which is a vector unless it is all of its own. */
export function withSlot(ops: Ops, { variable, first, count }: Slot, use: (part: Variable) => void): void {
  if (count === variable.size) use(variable);
  else ops.withPart(variable, first, count, use);
}

/** Lends the slots' numbers on the host, and keeps what `change` does to them. No two may be of one variable. */
export function editSlots(ops: Ops, slots: readonly Slot[], change: (values: Float32Array[]) => void): void {
  const views = slots.map(({ variable }) => ops.view(variable));
  change(slots.map((slot, at) => within(views[at] as Float32Array, slot)));
  for (const [at, { variable }] of slots.entries()) ops.assign(variable, views[at] as Float32Array);
}

/** Consecutive items, in groups that close once they are large enough. */
export function inBuckets<Item>(items: readonly Item[], sizeOf: (item: Item) => number): Item[][] {
  const buckets: Item[][] = [];
  let filled = BUCKET_NUMBERS;
  for (const item of items) {
    if (filled >= BUCKET_NUMBERS) {
      buckets.push([]);
      filled = 0;
    }
    buckets.at(-1)?.push(item);
    filled += sizeOf(item);
  }
  return buckets;
}
