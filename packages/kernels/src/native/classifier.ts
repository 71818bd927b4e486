// A classifier has a row for each sequence, which is too little work for a kernel.
import type { Ops } from "../ops.js";
import { matrixShape, type Tensor } from "../tensor.js";
import { valuesOf } from "./tensor.js";

export function classifierOps({ tensor }: Pick<Ops, "tensor">): Pick<Ops, "tanh" | "tanhBackward" | "softmaxGradient"> {
  const mapped = (input: Tensor, change: (value: number, at: number, all: Float32Array) => number): Tensor =>
    tensor(valuesOf(input).map(change), input.shape);
  return {
    tanh: (input) => mapped(input, Math.tanh),
    tanhBackward: (outputGradient, output) =>
      mapped(outputGradient, (gradient, at) => gradient * (1 - (valuesOf(output)[at] as number) ** 2)),
    softmaxGradient: (logits, targets, scale) => {
      const [, classes] = matrixShape(logits);
      return mapped(logits, (logit, at, all) => {
        const row = Math.floor(at / classes);
        const rivals = all.subarray(row * classes, (row + 1) * classes);
        const probability = 1 / rivals.reduce((sum, rival) => sum + Math.exp(rival - logit), 0);
        return scale * (probability - Number(targets[row] === at % classes));
      });
    },
  };
}
