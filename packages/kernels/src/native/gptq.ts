import { GRIDS } from "../grids.js";
import type { Hessian, RoundWithFeedback } from "../hessian.js";
import { matrixShape } from "../tensor.js";
import type { Arithmetic } from "./arithmetic.js";
import { alignedFloats } from "./buffer-pool.js";
import { valuesOf } from "./tensor.js";

export function nativeHessian({ addon, engine }: Arithmetic, inputs: number): Hessian {
  const { span } = GRIDS.int4;
  const side = Math.ceil(inputs / span) * span;
  const values = alignedFloats(addon, side * side);
  const own = [engine, inputs, values] as const;
  return {
    add: (rows) => addon.addToHessian(...own, matrixShape(rows)[0], valuesOf(rows)),
    diagonal: () => Float64Array.from({ length: inputs }, (_, at) => values[at * side + at] as number),
    factor: (inputScales, damping): RoundWithFeedback => {
      addon.factorHessian(...own, inputScales, damping);
      return (weights, grid, trials) => {
        const firstCode = grid === "int8" ? 1 : 0;
        const levels = Float32Array.from(GRIDS[grid].levels.subarray(firstCode));
        const rows = weights.length / inputs;
        const [codes, scales] = [new Uint8Array(rows * side), new Float32Array((rows * side) / span)];
        const how = [inputScales, levels.length, levels, firstCode, trials] as const;
        addon.roundWithFeedback(...own, ...how, rows, weights, codes, scales);
        return { grid, codes, scales };
      };
    },
  };
}
