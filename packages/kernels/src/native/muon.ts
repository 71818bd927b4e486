import { type MuonStep, NEWTON_SCHULZ } from "../ops.js";
import { type Arithmetic, matrix, transpose } from "./arithmetic.js";
import type { BufferPool } from "./buffer-pool.js";

/** One Muon step on one matrix with `columns` columns. The gradient is used as scratch, and left at zero. */
export function muonUpdate(
  math: Arithmetic,
  pool: BufferPool,
  block: { weight: Float32Array; gradient: Float32Array; momentum: Float32Array; columns: number },
  step: MuonStep,
): void {
  const { weight, gradient, momentum, columns } = block;
  const rows = weight.length / columns;
  const side = Math.min(rows, columns);
  const gram = pool.take(side * side);
  const polynomial = pool.take(side * side);
  const spare = pool.take(weight.length);

  const gradientShare = (1 - step.momentum) * step.gradientScale;
  math.combine(momentum, momentum, step.momentum, gradient, gradientShare);
  math.combine(gradient, momentum, step.momentum, gradient, gradientShare);
  const { steps, a, b, c, minNorm } = NEWTON_SCHULZ;
  math.combine(gradient, gradient, 1 / Math.max(Math.sqrt(math.sumOfSquares(gradient)), minNorm));

  let [current, next] = [gradient, spare];
  for (let iteration = 0; iteration < steps; iteration++) {
    // The iteration commutes with transposing, so a tall matrix takes the smaller XᵀX and multiplies on the right.
    const x = matrix(current, columns);
    const wide = rows <= columns ? x : transpose(x);
    math.matmul(gram, wide, transpose(wide));
    math.matmul(polynomial, matrix(gram, side), matrix(gram, side), { scale: c, addend: gram, addendScale: b });
    const factor = matrix(polynomial, side);
    math.matmul(next, wide === x ? factor : x, wide === x ? x : factor, { addend: current, addendScale: a });
    [current, next] = [next, current];
  }

  const stepSize = step.learningRate * 0.2 * Math.sqrt(Math.max(rows, columns));
  math.combine(weight, weight, 1 - step.learningRate * step.weightDecay, current, -stepSize);
  gradient.fill(0);
  for (const buffer of [spare, polynomial, gram]) pool.release(buffer);
}
