import type { Ops } from "../ops.js";
import { checkCombinations, type Region, rectangleOf } from "../regions.js";
import { valuesOf } from "./tensor.js";

/** The region's numbers, in as few unbroken runs as there can be. */
function runsOf(region: Region): Float32Array[] {
  const { width, top, rows, left, columns } = rectangleOf(region);
  const values = valuesOf(region.tensor).subarray(top * width, (top + rows) * width);
  if (columns === width) return [values];
  return Array.from({ length: rows }, (_, row) => values.subarray(row * width + left, row * width + left + columns));
}

function scale(values: Float32Array, factor: number): void {
  if (factor === 0) values.fill(0);
  else if (factor !== 1) for (let at = 0; at < values.length; at++) (values[at] as number) *= factor;
}

function add(sum: Float32Array, term: Float32Array): void {
  for (let at = 0; at < term.length; at++) (sum[at] as number) += term[at] as number;
}

export const combine: Ops["combine"] = (combinations, factor) => {
  for (const { target, source } of checkCombinations(combinations)) {
    const targets = runsOf(target);
    if (!source || factor !== 0) for (const values of targets) scale(values, factor);
    let [index, filled] = [0, 0];
    for (const run of source ? runsOf(source) : []) {
      for (let taken = 0; taken < run.length; ) {
        const room = (targets[index] as Float32Array).subarray(filled);
        const part = run.subarray(taken, taken + room.length);
        if (factor === 0) room.set(part);
        else add(room, part);
        taken += part.length;
        [index, filled] = part.length === room.length ? [index + 1, 0] : [index, filled + part.length];
      }
    }
  }
};
