import type { PackedModel } from "@offramp/early-exit";
import { passOver } from "../decoding-pass.js";

/** Every position's logits end to end, from the kernels that generation uses. */
export function logitsOf(model: PackedModel, ids: readonly number[]): Float32Array {
  const all = new Float32Array(ids.length * model.config.vocabSize);
  passOver(model, ids.length)(ids, 0, (logits, row) => all.set(logits, row * logits.length));
  return all;
}

/** NaN if the lengths differ. */
export function largestDifference(ours: ArrayLike<number>, theirs: ArrayLike<number>): number {
  let largest = 0;
  for (let at = 0; at < Math.max(ours.length, theirs.length); at++) {
    largest = Math.max(largest, Math.abs((ours[at] as number) - (theirs[at] as number)));
  }
  return largest;
}
