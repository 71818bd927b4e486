import type { EarlyExitModel } from "@offramp/early-exit";
import { type Backend, randomKey, randomNormal } from "@offramp/kernels";
import { quickest } from "@offramp/trainer/text";
import { disposeAll, type Parameter } from "@offramp/transformer";
import { TRIALS } from "./round-matrix.js";

/** In seconds. Work takes `fixed` + tokens * `perToken`. */
export interface Cost {
  readonly fixed: number;
  readonly perToken: number;
}

/** Seconds for a unit of each kind of work. */
export type Rates = Record<"product" | "hessian" | "factor" | "weight", number>;

/** Times each kernel on a small square matrix. */
export function measureRates(ops: Backend, { config }: EarlyExitModel): Rates {
  const side = Math.min(768, 128 * Math.ceil(config.hidden / 64));
  const values = randomNormal(randomKey(0, "calibration"), side, side, 1);
  const matrix = ops.matrix({ type: "int8", outputs: side, inputs: side });
  matrix.setRows(0, values);
  const hessian = (ops as Required<Backend>).hessian(side);
  const rows = ops.variable([side, side]);
  ops.assign(rows, values);
  const product = quickest(() => matrix.project(rows, {}).dispose());
  const adding = quickest(() => hessian.add(rows));
  // Factoring, and carrying errors from span to span, are mostly products in fp32.
  const inFp32 = quickest(() => ops.linear(rows, { weight: { value: rows } }).dispose());
  const round = hessian.factor(new Float32Array(side).fill(1), 1);
  const rounding = quickest(() => round(values, "int4", TRIALS));
  disposeAll([matrix, rows]);
  const cube = side ** 3;
  return { product: product / cube, hessian: adding / cube, factor: inFp32 / cube, weight: rounding / side ** 2 };
}

/** Of one step, which rounds these matrices. */
export function costOf(rates: Rates, matrices: readonly Parameter[]): Cost {
  let [fixed, perToken] = [0, 0];
  for (const { shape, size, role } of matrices) {
    const inputs = shape[1] as number;
    fixed += rates.factor * (inputs ** 3 / 6 + (size * inputs) / 2) + rates.weight * size;
    perToken += rates.hessian * inputs ** 2 + (role === "table" ? 0 : rates.product * size);
  }
  return { fixed, perToken };
}

/** The matrices of each step: a sublayer's, and at last the vocabulary's. */
export function stepsOf({ backbone }: EarlyExitModel): Parameter[][] {
  const inLayers = backbone.sublayers.map(({ layers }) => [layers.expand.weight, layers.contract.weight]);
  return [...inLayers, [...new Set([backbone.output, backbone.embedding.table])]];
}

/** Of calibrating the whole model, on this machine as it is now. */
export const calibrationCost = (ops: Backend, model: EarlyExitModel): Cost =>
  costOf(measureRates(ops, model), stepsOf(model).flat());
