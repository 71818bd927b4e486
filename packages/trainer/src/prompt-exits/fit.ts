// One layer's probe, by ridge regression. Cross-validation chooses the penalty, and shows how far to trust the outputs.
import { type Probe, softmax } from "@offramp/early-exit";
import type { Ops } from "@offramp/kernels";
import { type Solution, solveRidge } from "./ridge.js";

const FOLDS = 4;
/** As multiples of the number of features, each of which has a variance of 1. */
const PENALTIES = [0.1, 0.5, 2.5];
/** The scales that a classifier's outputs are tried at. */
const SCALES = Array.from({ length: 60 }, (_, at) => 0.5 * 1.12 ** at);

export interface Row {
  readonly features: Float32Array;
  /** A probability for each choice, or one score. */
  readonly targets: readonly number[];
}

export const indexOfBest = (values: readonly number[]): number => values.indexOf(Math.max(...values));

/** Subtracts from each column of `values`, [rows, width], its mean over each group of rows. Gives the means over all. */
function centre(values: Float32Array, width: number, sizes: readonly number[]): Float64Array {
  const overall = new Float64Array(width);
  let first = 0;
  for (const size of sizes) {
    const [group, sums] = [values.subarray(first * width, (first + size) * width), new Float64Array(width)];
    for (let at = 0; at < group.length; at++) sums[at % width] = (sums[at % width] as number) + (group[at] as number);
    for (let at = 0; at < group.length; at++) group[at] = (group[at] as number) - (sums[at % width] as number) / size;
    for (let at = 0; at < width; at++) overall[at] = (overall[at] as number) + (sums[at] as number);
    first += size;
  }
  return overall.map((sum) => sum / first);
}

/** Gives centred columns a variance of 1, and says what each was divided by. */
function standardise(values: Float32Array, width: number): Float64Array {
  const squares = new Float64Array(width);
  for (let at = 0; at < values.length; at++)
    squares[at % width] = (squares[at % width] as number) + (values[at] as number) ** 2;
  // Features are at most about 1, and one that hardly varies holds only rounding errors.
  const deviations = squares.map((sum) => Math.sqrt((sum * width) / values.length + 1e-6));
  for (let at = 0; at < values.length; at++) values[at] = (values[at] as number) / (deviations[at % width] as number);
  return deviations;
}

/** Temperature scaling. As Platt did, it allows for one wrong answer, so that a perfect score does not mean certainty. */
function likeliestScale(outputs: readonly number[][], answers: readonly number[]): number {
  const doubt = 1 / (answers.length + 2);
  const losses = SCALES.map((scale) =>
    outputs.reduce((sum, own, row) => {
      const right = softmax(own, scale)[answers[row] as number] as number;
      return sum - (1 - doubt) * Math.log(right + 1e-12) - doubt * Math.log(1 - right + 1e-12);
    }, 0),
  );
  return SCALES[losses.indexOf(Math.min(...losses))] as number;
}

/** Each case has one row or, for a reranker, one for each document. Only the differences within a query then count. */
export function fitProbe(ops: Ops, layer: number, cases: readonly (readonly Row[])[]): Probe {
  const rows = cases.flat();
  const [width, outputs] = [(rows[0] as Row).features.length, (rows[0] as Row).targets.length];
  const groups = outputs === 1 ? cases.map(({ length }) => length) : [rows.length];
  const inputs = new Float32Array(rows.length * width);
  for (const [row, { features }] of rows.entries()) inputs.set(features, row * width);
  const [means, deviations] = [centre(inputs, width, groups), standardise(inputs, width)];
  const columns = Array.from({ length: outputs }, (_, at) =>
    Float32Array.from(rows, (row) => row.targets[at] as number),
  );
  const offsets = columns.map((column) => centre(column, 1, groups)[0] as number);

  const foldOf = cases.flatMap((own, at) => own.map(() => at % FOLDS));
  /** [folds, outputs]. Each leaves out the rows of its fold, if it has any. */
  const solve = (penalty: number, folds: readonly number[]): Solution[] => {
    const masks = folds.map((fold) => Float32Array.from(foldOf, (own) => Number(own !== fold)));
    const regressions = masks.flatMap((mask) =>
      columns.map((targets) => ({ targets, mask, penalty: penalty * width })),
    );
    return solveRidge(ops, inputs, width, regressions);
  };
  const trials = PENALTIES.map((penalty) => {
    const solutions = solve(penalty, [...Array(FOLDS).keys()]);
    let squares = 0;
    const unseen = foldOf.map((fold, row) =>
      columns.map((targets, at) => {
        const predicted = solutions[fold * outputs + at]?.predictions[row] as number;
        squares += (predicted - (targets[row] as number)) ** 2;
        return predicted + (offsets[at] as number);
      }),
    );
    return { penalty, unseen, error: Math.sqrt(squares / rows.length) };
  });
  const { penalty, unseen, error } = trials.reduce((best, trial) => (trial.error < best.error ? trial : best));

  const [weight, bias] = [new Float32Array(outputs * width), Float32Array.from(offsets)];
  for (const [at, { weights }] of solve(penalty, [-1]).entries()) {
    const own = weights.map((value, column) => value / (deviations[column] as number));
    weight.set(own, at * width);
    bias[at] = own.reduce((sum, value, column) => sum - value * (means[column] as number), offsets[at] as number);
  }
  const answers = rows.map(({ targets }) => indexOfBest(targets));
  return { layer, weight, bias, scale: outputs === 1 ? 1 / (error + 1e-6) : likeliestScale(unseen, answers) };
}
