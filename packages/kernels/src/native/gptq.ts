import { GRIDS } from "../grids.js";
import type { Hessian, RoundWithFeedback } from "../hessian.js";
import { matrixShape } from "../tensor.js";
import type { Engine } from "./addon.js";
import type { Arithmetic } from "./arithmetic.js";
import { alignedFloats } from "./buffer-pool.js";
import { valuesOf } from "./tensor.js";

type HessianArgs = [engine: Engine, inputs: number, hessian: Float32Array];

/** The functions of native/quantize/binding.cc. native/quantize/gptq.h says what their arguments mean. */
export interface GptqAddon {
  addToHessian(...args: [...HessianArgs, rows: number, values: Float32Array]): void;
  factorHessian(...args: [...HessianArgs, inputScales: Float32Array, damping: number]): void;
  roundWithFeedback(
    ...args: [
      ...HessianArgs,
      ...[inputScales: Float32Array, levelCount: number, levels: Float32Array, firstCode: number, trials: number],
      ...[rows: number, weights: Float32Array, codes: Uint8Array, scales: Float32Array],
    ]
  ): void;
}

export function nativeHessian({ addon, engine }: Arithmetic, inputs: number): Hessian {
  const { span } = GRIDS.int4;
  const side = Math.ceil(inputs / span) * span;
  const values = alignedFloats(addon, side * side);
  const own: HessianArgs = [engine, inputs, values];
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
