import { readFile } from "node:fs/promises";
import type { PackedModel } from "@offramp/early-exit";
import { consume } from "@offramp/transformer";
import { passOver } from "../decoding-pass.js";

/** Every position's logits end to end, from the kernels that generation uses. */
export function logitsOf(model: PackedModel, ids: readonly number[]): Float32Array {
  return consume(passOver(model, ids.length)(ids, 0), (logits) => model.ops.read(logits));
}

/** NaN if the lengths differ. */
export function largestDifference(ours: ArrayLike<number>, theirs: ArrayLike<number>): number {
  let largest = 0;
  for (let at = 0; at < Math.max(ours.length, theirs.length); at++) {
    largest = Math.max(largest, Math.abs((ours[at] as number) - (theirs[at] as number)));
  }
  return largest;
}

export const readFloats = async (path: string): Promise<Float32Array> =>
  new Float32Array(Uint8Array.from(await readFile(path)).buffer);
