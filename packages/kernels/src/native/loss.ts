import type { Distillation, LossSettings, VocabularyShard } from "../ops.js";
import { mergeSoftmax, SUMMARY_NUMBERS, targetsIn } from "../sharded-softmax.js";
import { type Arithmetic, type Matrix, matrix, type Projection, transpose } from "./arithmetic.js";
import type { BufferPool } from "./buffer-pool.js";

/** Rows whose logits exist at one time. Fewer would spend too much of the time on reading the output matrix. */
const LOSS_ROWS = 512;
const LINE_FLOATS = 16;

export interface LossArrays {
  readonly input: Matrix;
  readonly output: Projection;
  readonly bias?: { readonly values: Float32Array; readonly gradient: Float32Array | undefined } | undefined;
  readonly targets: Int32Array;
  readonly shard: VocabularyShard | undefined;
  readonly losses: Float32Array;
}

function logitLayout(rows: number, vocabulary: number): { stride: number; runRows: number } {
  return {
    // An odd number of cache lines, so that reading down a column does not crowd a few sets of the cache.
    stride: (Math.ceil(vocabulary / LINE_FLOATS) | 1) * LINE_FLOATS,
    runRows: Math.ceil(rows / Math.ceil(rows / LOSS_ROWS)),
  };
}

/** Some rows of a loss. With `settings`, their logits are to be replaced by their gradient. */
interface Run extends Pick<LossArrays, "targets" | "losses"> {
  readonly logits: Matrix;
  readonly topTokens: Int32Array | undefined;
  readonly settings: LossSettings | undefined;
}

function wholeSoftmax({ addon, engine }: Arithmetic, { logits, targets, losses, topTokens, settings }: Run): void {
  const { scale = 0, temperature = 1, weightByConfidence = false } = settings ?? {};
  const args = [logits.rows, logits.columns, logits.stride, logits.values, targets] as const;
  addon.softmaxLoss(engine, ...args, losses, topTokens, scale / temperature, weightByConfidence);
}

function shardedSoftmax({ addon, engine }: Arithmetic, run: Run, shard: VocabularyShard): void {
  const { logits, targets, settings } = run;
  const { rows, columns, stride, values } = logits;
  const args = [rows, columns, stride, values, targetsIn(shard, columns, targets)] as const;
  const summaries = new Float32Array(rows * SUMMARY_NUMBERS);
  addon.softmaxPart(engine, ...args, summaries);
  const { losses, topTokens, factors } = mergeSoftmax(shard, summaries, targets, settings);
  run.losses.set(losses);
  run.topTokens?.set(topTokens);
  if (settings) addon.softmaxPartGradient(engine, ...args, factors);
}

/** Writes each row's loss and then either its top token or, if training, the gradients. */
export function projectedLoss(
  math: Arithmetic,
  pool: BufferPool,
  { input, output, bias, targets, shard, losses }: LossArrays,
  goal: { topTokens: Int32Array } | { inputGradient: Float32Array; settings: LossSettings },
): void {
  const { rows, columns: width } = input;
  if (targets.length !== rows) throw new TypeError(`expected ${rows} targets, not ${targets.length}`);
  const settings = "settings" in goal ? goal.settings : undefined;
  const vocabulary = output.weight.rows;
  const { stride, runRows } = logitLayout(rows, vocabulary);
  const buffer = pool.take(runRows * stride);
  const scale = 1 / (settings?.temperature ?? 1);
  const offsets = scale === 1 ? bias?.values : bias?.values.map((value) => value * scale);
  for (let first = 0; first < rows; first += runRows) {
    const end = Math.min(rows, first + runRows);
    const run = matrix(input.values.subarray(first * width, end * width), width);
    const logits = matrix(buffer.subarray(0, run.rows * stride), vocabulary, stride);
    math.matmul(logits.values, run, transpose(output.weight), { scale, bias: offsets });
    const topTokens = "topTokens" in goal ? goal.topTokens.subarray(first, end) : undefined;
    const part = {
      logits,
      targets: targets.subarray(first, end),
      losses: losses.subarray(first, end),
      topTokens,
      settings,
    };
    if (shard) shardedSoftmax(math, part, shard);
    else wholeSoftmax(math, part);
    if ("inputGradient" in goal) {
      math.projectBackward(goal.inputGradient.subarray(first * width, end * width), logits, run, output);
      if (!bias?.gradient) continue;
      // The rows' padding is summed too, and then left out.
      const sums = new Float32Array(stride);
      math.addColumnSums(sums, logits.values);
      math.combine(bias.gradient, bias.gradient, 1, sums.subarray(0, vocabulary));
    }
  }
  pool.release(buffer);
}

/** As `projectedLoss` in training, but works out no logits for rows that have no target, as most of a masked text's. */
export function learnFromScoredRows(
  math: Arithmetic,
  pool: BufferPool,
  arrays: LossArrays,
  inputGradient: Float32Array,
  settings: LossSettings,
): void {
  const { input, targets, losses } = arrays;
  if (targets.length !== input.rows || targets.every((target) => target >= 0)) {
    projectedLoss(math, pool, arrays, { inputGradient, settings });
    return;
  }
  const width = input.columns;
  const scored = [...targets.keys()].filter((row) => (targets[row] as number) >= 0);
  const rowOf = (values: Float32Array, row: number): Float32Array => values.subarray(row * width, (row + 1) * width);
  losses.fill(0);
  inputGradient.fill(0);
  if (scored.length === 0) return;
  // Of the whole input's size, so that the pool sees few sizes.
  const buffers = [pool.take(inputGradient.length), pool.take(inputGradient.length)];
  const [rows, gradient] = buffers.map((buffer) => buffer.subarray(0, scored.length * width)) as [
    Float32Array,
    Float32Array,
  ];
  for (const [at, row] of scored.entries()) rows.set(rowOf(input.values, row), at * width);
  const own = {
    input: matrix(rows, width),
    targets: targets.filter((target) => target >= 0),
    losses: new Float32Array(scored.length),
  };
  projectedLoss(math, pool, { ...arrays, ...own }, { inputGradient: gradient, settings });
  for (const [at, row] of scored.entries()) {
    losses[row] = own.losses[at] as number;
    inputGradient.set(rowOf(gradient, at), row * width);
  }
  for (const buffer of buffers) pool.release(buffer);
}

export interface StudentArrays extends Omit<LossArrays, "targets" | "shard" | "bias"> {
  readonly scale: number;
  readonly inputGradient: Float32Array;
}

/** Writes each student's losses and gradients. A run of the teacher's logits is worked out once for them all. */
export function distilledLoss(
  math: Arithmetic,
  pool: BufferPool,
  teacher: Pick<LossArrays, "input" | "output">,
  students: readonly StudentArrays[],
  { temperature, offsets }: Distillation,
): void {
  const { rows, columns: width } = teacher.input;
  const vocabulary = teacher.output.weight.rows;
  const { stride, runRows } = logitLayout(rows, vocabulary);
  const [teacherBuffer, studentBuffer] = [pool.take(runRows * stride), pool.take(runRows * stride)];
  for (let first = 0; first < rows; first += runRows) {
    const end = Math.min(rows, first + runRows);
    const runOf = (values: Float32Array): Matrix => matrix(values.subarray(first * width, end * width), width);
    const project = ({ input, output }: typeof teacher, buffer: Float32Array): Matrix => {
      const logits = matrix(buffer.subarray(0, (end - first) * stride), vocabulary, stride);
      math.matmul(logits.values, runOf(input.values), transpose(output.weight), {
        scale: 1 / temperature,
        bias: offsets,
      });
      return logits;
    };
    const targets = project(teacher, teacherBuffer);
    for (const student of students) {
      const logits = project(student, studentBuffer);
      const arrays = [logits.values, targets.values, student.losses.subarray(first, end)] as const;
      math.addon.softTargetLoss(math.engine, logits.rows, vocabulary, stride, ...arrays, student.scale / temperature);
      math.projectBackward(runOf(student.inputGradient).values, logits, runOf(student.input.values), student.output);
    }
  }
  pool.release(teacherBuffer);
  pool.release(studentBuffer);
}
