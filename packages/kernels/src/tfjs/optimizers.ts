import {
  type AdamWStep,
  type AdamWWeight,
  type MuonStep,
  type MuonWeight,
  NEWTON_SCHULZ,
  type Weight,
} from "../ops.js";
import { matrixShape } from "../tensor.js";
import { tf } from "./library.js";
import type { Primitives } from "./primitives.js";
import { unwrap } from "./tensor.js";

export function adamw(weight: AdamWWeight, settings: AdamWStep): void {
  const [mean, variance] = [unwrap(weight.mean), unwrap(weight.variance)];
  const { step, beta1, beta2, epsilon, learningRate } = settings;
  // Each temporary is as large as the weight, so they are freed in stages.
  tf.tidy(() => {
    const gradient = tf.mul(unwrap(weight.gradient), settings.gradientScale);
    mean.assign(blend(mean, gradient, beta1));
    variance.assign(blend(variance, tf.square(gradient), beta2));
  });
  // The variance's bias correction is moved onto the scalars, which saves a pass.
  const correction = Math.sqrt(1 - beta2 ** step);
  const stepSize = (learningRate * correction) / (1 - beta1 ** step);
  const update = tf.tidy(() => tf.mul(tf.div(mean, tf.add(tf.sqrt(variance), epsilon * correction)), stepSize));
  descend(weight, update, settings);
}

export function muon(primitives: Primitives, weight: MuonWeight, step: MuonStep): void {
  const momentum = unwrap(weight.momentum);
  const gradient = tf.mul(unwrap(weight.gradient), step.gradientScale);
  momentum.assign(blend(momentum, gradient, step.momentum));
  const lookAhead = blend(momentum, gradient, step.momentum);
  const updates = tf
    .split(lookAhead, [...weight.rowBlocks])
    .map((block) =>
      tf.tidy(() =>
        tf.mul(orthogonalise(primitives, block), step.learningRate * 0.2 * Math.sqrt(Math.max(...block.shape))),
      ),
    );
  descend(weight, tf.concat(updates), step);
}

/** One step of a moving average. */
function blend(average: tf.Tensor, sample: tf.Tensor, decay: number): tf.Tensor {
  return tf.tidy(() => tf.add(tf.mul(average, decay), tf.mul(sample, 1 - decay)));
}

/** Decays the weight, subtracts `update` and clears the gradient. */
function descend(weight: Required<Weight>, update: tf.Tensor, step: AdamWStep | MuonStep): void {
  const [value, gradient] = [unwrap(weight.value), unwrap(weight.gradient)];
  value.assign(tf.sub(tf.mul(value, 1 - step.learningRate * step.weightDecay), update));
  gradient.assign(tf.zerosLike(gradient));
}

function orthogonalise({ operand, product, sumOfSquares }: Primitives, block: tf.Tensor): tf.Tensor {
  const { steps, a, b, c, minNorm } = NEWTON_SCHULZ;
  const [rows, columns] = matrixShape(block);
  // A tall block is turned on its side, which makes XXᵀ the smaller of the two possible squares.
  const lay = (matrix: tf.Tensor): tf.Tensor => (rows > columns ? tf.transpose(matrix) : matrix);
  let x = tf.div(lay(block), tf.maximum(tf.sqrt(sumOfSquares(block)), minNorm));
  for (let step = 0; step < steps; step++) {
    const roundedX = operand(x);
    const gram = product(roundedX, roundedX, { right: true });
    const roundedGram = operand(gram);
    const polynomial = tf.add(tf.mul(gram, b), tf.mul(product(roundedGram, roundedGram), c));
    x = tf.add(tf.mul(x, a), product(operand(polynomial), roundedX));
  }
  return lay(x);
}
