import type { Span } from "@offramp/core-parallel";
import type { Ops, Variable } from "@offramp/kernels";
import { sizeOf, type Trainable } from "./placement.js";

/** 32 MB, which keeps a link between GPUs busy. It also bounds what a backend without NCCL copies to the host at a time. */
export const BUCKET_NUMBERS: number = 2 ** 23;

/** Some consecutive numbers of a variable. */
export interface Slot extends Span {
  readonly tensor: Variable;
}

export const allOf = (tensor: Variable): Slot => ({ tensor, first: 0, count: tensor.size });

export const isWhole = ({ tensor, count }: Slot): boolean => count === tensor.size;

/** Lends the slot as a variable, which is a vector unless it is all of its own. */
export function withSlot(ops: Ops, { tensor, first, count }: Slot, use: (part: Variable) => void): void {
  if (count === tensor.size) use(tensor);
  else ops.withPart(tensor, first, count, use);
}

/** A factor of 0 clears them, even if they are not finite. */
export function scaleSlots(ops: Ops, slots: readonly Slot[], factor: number): void {
  ops.combine(
    slots.map((target) => ({ target })),
    factor,
  );
}

/** Consecutive parameters, in groups that close once they have this many numbers. */
export function inBuckets(parameters: readonly Trainable[], numbers: number = BUCKET_NUMBERS): Trainable[][] {
  const buckets: Trainable[][] = [];
  let filled = numbers;
  for (const parameter of parameters) {
    if (filled >= numbers) {
      buckets.push([]);
      filled = 0;
    }
    buckets.at(-1)?.push(parameter);
    filled += sizeOf(parameter.shape);
  }
  return buckets;
}
