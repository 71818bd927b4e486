import * as tf from "@tensorflow/tfjs-core";
import type { Distillation, LossSettings, Prediction, RowLosses, Student, Weight } from "../ops.js";
import { accumulate, checkIds, matrixShape, type Primitives } from "./primitives.js";

/** Bounds the logits held at once. Fewer rows would mean more passes over the whole output matrix and its gradient. */
const ROWS_PER_CHUNK = 512;

interface Chunk {
  readonly rows: tf.Tensor;
  /** With 0 in place of each ignored target. */
  readonly targets: Int32Array;
  /** [rows]: 0 where the target is ignored, and 1 elsewhere. */
  readonly counted: tf.Tensor;
}

export function crossEntropy(
  { operand, product, softmaxLoss }: Primitives,
  input: tf.Tensor,
  output: Weight,
  targets: Int32Array,
  { scale, temperature, weightByConfidence }: LossSettings,
): RowLosses {
  const projection = operand(output.value);
  const [losses, inputGradient] = inChunks(input, output, targets, (chunk) => {
    const rows = operand(chunk.rows);
    const projected = product(rows, projection, { right: true });
    const logits = temperature === 1 ? projected : tf.div(projected, temperature);
    const plain = softmaxLoss(logits, chunk.targets);

    let rowScales = tf.mul(chunk.counted, scale / temperature);
    if (weightByConfidence) rowScales = tf.mul(rowScales, tf.max(tf.softmax(logits), 1));
    const gradient = operand(tf.mul(plain.logitsGradient, tf.reshape(rowScales, [-1, 1])));
    accumulate(output, () => product(gradient, rows, { left: true }));
    return [tf.mul(plain.losses, chunk.counted), product(gradient, projection)];
  });
  return { losses, inputGradient };
}

export function score(
  { round, softmaxLoss }: Primitives,
  input: tf.Tensor,
  output: Weight,
  targets: Int32Array,
): { losses: Float32Array; topTokens: Int32Array } {
  const projection = round(output.value);
  const [losses, topTokens] = inChunks(input, output, targets, (chunk) => {
    // Not `product`, which may round its result: that would make ties between tokens that are not tied.
    const logits = tf.matMul(round(chunk.rows), projection, false, true);
    return [tf.mul(softmaxLoss(logits, chunk.targets).losses, chunk.counted), tf.argMax(logits, 1)];
  });
  return { losses: losses.dataSync<"float32">(), topTokens: topTokens.dataSync<"int32">() };
}

export function distil(
  { operand, product, addToRows }: Primitives,
  teacher: Prediction,
  students: readonly Student[],
  { ids, temperature, offsets }: Distillation,
): RowLosses[] {
  const [rows] = matrixShape(teacher.input);
  const [teacherProjection, ...projections] = [teacher, ...students].map(({ output }) => {
    checkIds(ids, output.value);
    return operand(tf.gather(output.value, tf.tensor1d(ids)));
  }) as [tf.Tensor, ...tf.Tensor[]];
  const logProbabilities = (chunk: tf.Tensor, projection: tf.Tensor): tf.Tensor =>
    tf.logSoftmax(tf.add(tf.div(product(chunk, projection, { right: true }), temperature), offsets));
  const chunks = Array.from({ length: Math.ceil(rows / ROWS_PER_CHUNK) }, (_, chunk) =>
    tf.tidy(() => {
      const first = chunk * ROWS_PER_CHUNK;
      const chunkOf = (input: tf.Tensor): tf.Tensor =>
        operand(tf.slice(input, first, Math.min(ROWS_PER_CHUNK, rows - first)));
      const targets = tf.exp(logProbabilities(chunkOf(teacher.input), teacherProjection));
      return students.map(({ input, output, scale }, index) => {
        const [inputs, projection] = [chunkOf(input), projections[index] as tf.Tensor];
        const predicted = logProbabilities(inputs, projection);
        const gradient = operand(tf.mul(tf.sub(tf.exp(predicted), targets), scale / temperature));
        if (output.gradient) addToRows(output.gradient, ids, product(gradient, inputs, { left: true }));
        return { losses: tf.neg(tf.sum(tf.mul(targets, predicted), 1)), inputGradient: product(gradient, projection) };
      });
    }),
  );
  const joined = (index: number, part: keyof RowLosses): tf.Tensor =>
    tf.concat(chunks.map((chunk) => (chunk[index] as RowLosses)[part]));
  return students.map((_, index) => ({
    losses: joined(index, "losses"),
    inputGradient: joined(index, "inputGradient"),
  }));
}

/** Runs `compute` on a few rows at a time, and joins each of its two results. */
function inChunks(
  input: tf.Tensor,
  output: Weight,
  allTargets: Int32Array,
  compute: (chunk: Chunk) => [tf.Tensor, tf.Tensor],
): [tf.Tensor, tf.Tensor] {
  const [rows] = matrixShape(input);
  if (allTargets.length !== rows) throw new RangeError(`${allTargets.length} targets were given for ${rows} rows`);
  const results: [tf.Tensor, tf.Tensor][] = [];
  for (let first = 0; first < rows; first += ROWS_PER_CHUNK) {
    const given = allTargets.subarray(first, first + ROWS_PER_CHUNK);
    const targets = given.map((target) => Math.max(target, 0));
    checkIds(targets, output.value);
    const counted = tf.tensor1d(Float32Array.from(given, (target) => (target < 0 ? 0 : 1)));
    results.push(tf.tidy(() => compute({ rows: tf.slice(input, first, given.length), targets, counted })));
  }
  return [tf.concat(results.map((pair) => pair[0])), tf.concat(results.map((pair) => pair[1]))];
}
