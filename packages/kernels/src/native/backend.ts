import type { Backend, BackendName } from "../backend.js";
import type {
  Activation,
  AdamWStep,
  Attended,
  Attention,
  Distillation,
  Dropout,
  Heads,
  Linear,
  LossSettings,
  MuonStep,
  MuonWeight,
  Norm,
  OutputMatrix,
  Precision,
  Prediction,
  QueryKeyNorm,
  RowLosses,
  Student,
  VocabularyShard,
  Weight,
} from "../ops.js";
import { NEWTON_SCHULZ, PRECISIONS } from "../ops.js";
import { dropThreshold } from "../random.js";
import { matrixShape, sizeOf, type Tensor, type TensorRow, type Variable } from "../tensor.js";
import { visibleKeys } from "../visible-keys.js";
import {
  ACTIVATIONS,
  type ActivationArgs,
  type AttentionArgs,
  type MaskArgs,
  type MuonMatrix,
  type NormArgs,
} from "./addon.js";
import { Arithmetic, type Matrix, matrix, type Projection, transpose } from "./arithmetic.js";
import { alignedFloats } from "./buffer-pool.js";
import { NativeDecoding, queryKeyNormArgs } from "./decoding.js";
import { type EngineOptions, type OpenEngine, openEngine } from "./engine.js";
import { distilledLoss, type LossArrays, learnFromScoredRows, projectedLoss } from "./loss.js";
import { NativeTensor, optional, rowOf, valuesOf } from "./tensor.js";

function maskArgs(dropout: Dropout | undefined): MaskArgs {
  if (!dropout) return [0, 1, 0, 0];
  const { rate, key, firstRow } = dropout;
  return [dropThreshold(rate), 1 / (1 - rate), (key[0] + firstRow) >>> 0, key[1]];
}

const matrixOf = (tensor: Tensor): Matrix => matrix(valuesOf(tensor), matrixShape(tensor)[1]);

const projectionOf = ({ value, gradient }: Weight): Projection => ({
  weight: matrixOf(value),
  gradient: optional(gradient),
});

/** Maps each op's tensors to the addon's arrays. The addon checks their lengths. */
class NativeBackend extends NativeDecoding implements Backend {
  readonly name: BackendName = "native";
  readonly onHost: boolean = true;
  readonly device: string;
  readonly #math: Arithmetic;
  readonly #precision: number;

  constructor(
    opened: OpenEngine,
    readonly precision: Precision,
  ) {
    super(opened);
    this.device = opened.device;
    this.#precision = PRECISIONS.indexOf(precision);
    this.#math = new Arithmetic(opened.addon, opened.engine, precision);
  }

  get liveTensors(): number {
    return NativeTensor.live;
  }

  tensor(values: Float32Array, shape: readonly number[]): Tensor {
    return this.build(shape, (output) => this.#math.combine(output, values, 1));
  }

  variable(shape: readonly number[], lifetime?: "brief"): Variable {
    if (lifetime) return this.build(shape, (values) => values.fill(0));
    return new NativeTensor(shape, alignedFloats(this.addon, sizeOf(shape)));
  }

  withPart(variable: Variable, first: number, count: number, use: (part: Variable) => void): void {
    const part = new NativeTensor([count], valuesOf(variable).subarray(first, first + count));
    try {
      use(part);
    } finally {
      part.dispose();
    }
  }

  assign(variable: Variable, values: Float32Array): void {
    if (values.length !== variable.size) throw new TypeError(`expected ${variable.size} numbers, not ${values.length}`);
    if (values !== valuesOf(variable)) valuesOf(variable).set(values);
  }

  read(tensor: Tensor): Float32Array {
    return valuesOf(tensor).slice();
  }

  view(tensor: Tensor): Float32Array {
    return valuesOf(tensor);
  }

  sliceRows(input: Tensor, first: number, count: number): Tensor {
    const [, width] = matrixShape(input);
    return this.tensor(valuesOf(input).subarray(first * width, (first + count) * width), [count, width]);
  }

  stackRows(rows: readonly (TensorRow | undefined)[], width: number): Tensor {
    return this.build([rows.length, width], (output) => {
      for (let at = 0; at < rows.length; at++) {
        const source = rows[at];
        if (!source) output.fill(0, at * width, (at + 1) * width);
        else output.set(rowOf(source, width), at * width);
      }
    });
  }

  scale(input: Tensor, factor: number, offset: number = 0): Tensor {
    return this.build(input.shape, (output) =>
      this.addon.combine(this.engine, output.length, output, valuesOf(input), factor, undefined, 0, offset),
    );
  }

  add(sum: Tensor, addend: Tensor): Tensor {
    this.#math.combine(valuesOf(sum), valuesOf(sum), 1, valuesOf(addend));
    return sum;
  }

  embedding(table: Weight, ids: Int32Array): Tensor {
    const [entries, width] = matrixShape(table.value);
    return this.build([ids.length, width], (output) =>
      this.addon.gatherRows(this.engine, ids.length, width, entries, ids, valuesOf(table.value), output),
    );
  }

  embeddingBackward(outputGradient: Tensor, table: Weight, ids: Int32Array): void {
    if (!table.gradient) return;
    const [entries, width] = matrixShape(table.gradient);
    const arrays = [ids, valuesOf(table.gradient), valuesOf(outputGradient)] as const;
    this.addon.scatterAddRows(this.engine, ids.length, width, entries, ...arrays);
  }

  #normArgs(input: Tensor, { kind, epsilon, gain }: Norm): NormArgs {
    return [...matrixShape(input), kind === "layer", epsilon, valuesOf(input), valuesOf(gain.value)];
  }

  norm(input: Tensor, layer: Norm): Tensor {
    return this.build(input.shape, (output) =>
      this.addon.norm(this.engine, ...this.#normArgs(input, layer), optional(layer.bias?.value), output),
    );
  }

  normBackward(outputGradient: Tensor, input: Tensor, layer: Norm, sum?: Tensor): Tensor {
    const result = sum ?? this.empty(input.shape);
    this.addon.normBackward(
      this.engine,
      ...this.#normArgs(input, layer),
      valuesOf(outputGradient),
      valuesOf(result),
      sum !== undefined,
      optional(layer.gain.gradient),
    );
    this.#biasBackward(outputGradient, layer.bias);
    return result;
  }

  #biasBackward(outputGradient: Tensor, bias: Weight | undefined): void {
    if (bias?.gradient) this.#math.addColumnSums(valuesOf(bias.gradient), valuesOf(outputGradient));
  }

  linear(input: Tensor, { weight, bias }: Linear, residual?: Tensor): Tensor {
    const right = transpose(matrixOf(weight.value));
    const epilogue = { addend: optional(residual), bias: optional(bias?.value) };
    return this.build([matrixShape(input)[0], right.columns], (output) =>
      this.#math.matmul(output, matrixOf(input), right, epilogue),
    );
  }

  linearBackward(outputGradient: Tensor, input: Tensor, { weight, bias }: Linear): Tensor {
    this.#biasBackward(outputGradient, bias);
    const factors = [matrixOf(outputGradient), matrixOf(input), projectionOf(weight)] as const;
    return this.build(input.shape, (inputGradient) => this.#math.projectBackward(inputGradient, ...factors));
  }

  #activationArgs(input: Tensor, { kind, gated }: Activation): ActivationArgs {
    const [rows, width] = matrixShape(input);
    return [rows, gated ? width / 2 : width, ACTIVATIONS.indexOf(kind), gated, valuesOf(input)];
  }

  activation(input: Tensor, activation: Activation): Tensor {
    const args = this.#activationArgs(input, activation);
    return this.build([args[0], args[1]], (output) => this.addon.activation(this.engine, ...args, output));
  }

  activationBackward(outputGradient: Tensor, input: Tensor, activation: Activation): Tensor {
    const args = this.#activationArgs(input, activation);
    return this.build(input.shape, (inputGradient) =>
      this.addon.activationBackward(this.engine, ...args, valuesOf(outputGradient), inputGradient),
    );
  }

  queryKeyNorm(qkv: Tensor, layer: QueryKeyNorm, heads: Heads): Tensor {
    const args = queryKeyNormArgs(qkv, layer, heads);
    return this.build(qkv.shape, (output) => this.addon.queryKeyNorm(this.engine, ...args, output));
  }

  queryKeyNormBackward(outputGradient: Tensor, qkv: Tensor, layer: QueryKeyNorm, heads: Heads): Tensor {
    const args = queryKeyNormArgs(qkv, layer, heads);
    const gainGradients = [optional(layer.query.gradient), optional(layer.key.gradient)] as const;
    this.addon.queryKeyNormBackward(this.engine, ...args, valuesOf(outputGradient), ...gainGradients);
    return outputGradient;
  }

  #rotate(qkv: Tensor, angles: Tensor, { heads, kvHeads, headSize }: Heads, inverse: boolean): Tensor {
    const [period, rotated] = matrixShape(angles);
    const sizes = [matrixShape(qkv)[0], period, heads, kvHeads, headSize, rotated] as const;
    this.addon.rotary(this.engine, ...sizes, valuesOf(qkv), valuesOf(angles), inverse);
    return qkv;
  }

  rotary(qkv: Tensor, angles: Tensor, heads: Heads): Tensor {
    return this.#rotate(qkv, angles, heads, false);
  }

  rotaryBackward(qkvGradient: Tensor, angles: Tensor, heads: Heads): Tensor {
    return this.#rotate(qkvGradient, angles, heads, true);
  }

  #attentionArgs(qkv: Tensor, output: Float32Array, logSumExp: Tensor, attention: Attention): AttentionArgs {
    const { sequenceLength, heads, kvHeads, headSize, scale, dropout, otherHeads = 0 } = attention;
    const [rows] = matrixShape(qkv);
    const sizes = [rows / sequenceLength, sequenceLength, heads, kvHeads, headSize] as const;
    const arrays = [valuesOf(qkv), output, valuesOf(logSumExp)] as const;
    return [
      this.#precision,
      ...sizes,
      ...arrays,
      scale,
      ...maskArgs(dropout),
      otherHeads,
      visibleKeys(attention, rows),
    ];
  }

  attention(qkv: Tensor, attention: Attention): Attended {
    const [rows] = matrixShape(qkv);
    const logSumExp = this.empty([rows * attention.heads]);
    const output = this.build([rows, attention.heads * attention.headSize], (values) =>
      this.addon.attention(this.engine, ...this.#attentionArgs(qkv, values, logSumExp, attention)),
    );
    return { output, saved: [logSumExp] };
  }

  attentionBackward(outputGradient: Tensor, qkv: Tensor, { output, saved }: Attended, attention: Attention): Tensor {
    const args = this.#attentionArgs(qkv, valuesOf(output), saved[0] as Tensor, attention);
    return this.build(qkv.shape, (qkvGradient) =>
      this.addon.attentionBackward(this.engine, ...args, valuesOf(outputGradient), qkvGradient),
    );
  }

  dropout(input: Tensor, dropout: Dropout, groupScales: Float32Array = Float32Array.of(1)): Tensor {
    const args = [...matrixShape(input), groupScales.length, ...maskArgs(dropout), groupScales] as const;
    return this.build(input.shape, (output) => this.addon.dropout(this.engine, ...args, valuesOf(input), output));
  }

  #outputArrays(output: OutputMatrix): Pick<LossArrays, "output" | "bias"> {
    const { bias } = output;
    return {
      output: projectionOf(output),
      bias: bias && { values: valuesOf(bias.value), gradient: optional(bias.gradient) },
    };
  }

  crossEntropy(
    input: Tensor,
    output: OutputMatrix,
    targets: Int32Array,
    settings: LossSettings,
    shard?: VocabularyShard,
  ): RowLosses {
    const losses = this.empty([targets.length]);
    const arrays = {
      input: matrixOf(input),
      ...this.#outputArrays(output),
      targets,
      shard,
      losses: valuesOf(losses),
    };
    const inputGradient = this.build(input.shape, (gradient) =>
      learnFromScoredRows(this.#math, this.pool, arrays, gradient, settings),
    );
    return { losses, inputGradient };
  }

  score(
    input: Tensor,
    output: OutputMatrix,
    targets: Int32Array,
    shard?: VocabularyShard,
  ): { losses: Float32Array; topTokens: Int32Array } {
    const losses = new Float32Array(targets.length);
    const topTokens = new Int32Array(targets.length);
    const arrays = { input: matrixOf(input), ...this.#outputArrays(output), targets, shard, losses };
    projectedLoss(this.#math, this.pool, arrays, { topTokens });
    return { losses, topTokens };
  }

  distil(teacher: Prediction, students: readonly Student[], distillation: Distillation): RowLosses[] {
    const { ids } = distillation;
    const { shape } = teacher.input;
    if (students.some(({ input }) => input.shape.join() !== shape.join())) {
      throw new TypeError(`expected every student's input to have the teacher's shape, [${shape}]`);
    }
    const learning = new Set(students.map(({ output }) => output).filter(({ gradient }) => gradient));
    const gradients = new Map([...learning].map((output) => [output, this.variable([ids.length, shape[1] as number])]));
    const outputs = new Set([teacher, ...students].map(({ output }) => output));
    const chosenRows = new Map([...outputs].map((output) => [output, this.embedding(output, ids)]));
    const arraysOf = ({ input, output }: Prediction): { input: Matrix; output: Projection } => ({
      input: matrixOf(input),
      output: {
        weight: matrixOf(chosenRows.get(output) as Tensor),
        gradient: optional(gradients.get(output)),
      },
    });
    const results: RowLosses[] = [];
    const studentArrays = students.map((student) => {
      const [losses, inputGradient] = [this.empty(shape.slice(0, 1)), this.empty(shape)];
      results.push({ losses, inputGradient });
      const written = { losses: valuesOf(losses), inputGradient: valuesOf(inputGradient) };
      return { ...arraysOf(student), ...written, scale: student.scale };
    });
    distilledLoss(this.#math, this.pool, arraysOf(teacher), studentArrays, distillation);
    for (const [output, gradient] of gradients) this.embeddingBackward(gradient, output, ids);
    for (const tensor of [...chosenRows.values(), ...gradients.values()]) tensor.dispose();
    return results;
  }

  sumsOfSquares(tensors: readonly Tensor[]): Tensor {
    return this.build([tensors.length], (sums) =>
      sums.set(tensors.map((tensor) => this.#math.sumOfSquares(valuesOf(tensor)))),
    );
  }

  adamw({ value, gradient }: Required<Weight>, mean: Variable, variance: Variable, step: AdamWStep): void {
    const arrays = [valuesOf(value), valuesOf(gradient), valuesOf(mean), valuesOf(variance)] as const;
    const settings = [step.learningRate, step.beta1, step.beta2, step.epsilon, step.weightDecay] as const;
    this.addon.adamw(this.engine, value.size, ...arrays, step.step, ...settings, step.gradientScale);
  }

  muon(weights: readonly MuonWeight[], step: MuonStep): void {
    const matrices = weights.flatMap(({ value, gradient, momentum, rowBlocks }) => {
      const [, columns] = matrixShape(value);
      let end = 0;
      return rowBlocks.map((rows): MuonMatrix => {
        end += rows * columns;
        const block = (tensor: Tensor): Float32Array => valuesOf(tensor).subarray(end - rows * columns, end);
        return [rows, columns, block(value), block(gradient), block(momentum)];
      });
    });
    const settings = [step.learningRate, step.momentum, step.weightDecay, step.gradientScale] as const;
    const { steps, a, b, c, minNorm } = NEWTON_SCHULZ;
    this.addon.muon(this.engine, this.#precision, ...settings, steps, a, b, c, minNorm, matrices);
  }
}

export async function openNativeBackend(options: EngineOptions & { precision: Precision }): Promise<Backend> {
  return new NativeBackend(await openEngine(options), options.precision);
}
