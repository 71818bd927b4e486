import type { Tensor, Variable } from "@tensorflow/tfjs-core";
import type {
  Activation,
  AdamWStep,
  Attended,
  Attention,
  Backend,
  BackendName,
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
import {
  ACTIVATIONS,
  type ActivationArgs,
  type Addon,
  type Engine,
  type MaskArgs,
  type MuonMatrix,
  type NormArgs,
  type QueryKeyNormArgs,
  type SequenceArgs,
} from "./addon.js";
import { Arithmetic, type Matrix, matrix, type Projection, transpose } from "./arithmetic.js";
import { type EngineOptions, openEngine } from "./engine.js";
import { distilledLoss, type LossArrays, learnFromScoredRows, projectedLoss } from "./loss.js";
import { NativeStorage } from "./storage.js";

function sizesOf(tensor: Tensor): [rows: number, width: number] {
  if (tensor.rank !== 2) throw new TypeError(`expected a matrix, not a tensor of shape [${tensor.shape}]`);
  return tensor.shape as [number, number];
}

function maskArgs(dropout: Dropout | undefined): MaskArgs {
  if (!dropout) return [0, 1, 0, 0];
  const { rate, key, firstRow } = dropout;
  return [dropThreshold(rate), 1 / (1 - rate), (key[0] + firstRow) >>> 0, key[1]];
}

function attentionMaskArgs({
  dropout,
  otherHeads = 0,
  visible,
}: Attention): [...MaskArgs, otherHeads: number, visible: Int32Array | undefined] {
  return [...maskArgs(dropout), otherHeads, visible];
}

/** Maps each op's tensors to the addon's arrays. The addon checks their lengths. */
class NativeBackend implements Backend {
  readonly name: BackendName = "native";
  readonly onHost: boolean = true;
  readonly #addon: Addon;
  readonly #engine: Engine;
  readonly #storage: NativeStorage;
  readonly #math: Arithmetic;
  readonly #precision: number;

  constructor(
    addon: Addon,
    engine: Engine,
    readonly precision: Precision,
    readonly device: string,
  ) {
    this.#addon = addon;
    this.#engine = engine;
    this.#precision = PRECISIONS.indexOf(precision);
    this.#storage = NativeStorage.open(addon);
    this.#math = new Arithmetic(addon, engine, precision);
  }

  #values(tensor: Tensor): Float32Array {
    return this.#storage.values(tensor);
  }

  #optional(tensor: Tensor | undefined): Float32Array | undefined {
    return tensor && this.#values(tensor);
  }

  #matrix(tensor: Tensor): Matrix {
    return matrix(this.#values(tensor), sizesOf(tensor)[1]);
  }

  #projection({ value, gradient }: Weight): Projection {
    return { weight: this.#matrix(value), gradient: this.#optional(gradient) };
  }

  build(shape: readonly number[], fill: (values: Float32Array) => void): Tensor {
    const result = this.#storage.empty(shape);
    try {
      fill(this.#values(result));
      return result;
    } catch (error) {
      result.dispose();
      throw error;
    }
  }

  tensor(values: Float32Array, shape: readonly number[]): Tensor {
    return this.build(shape, (output) => this.#math.combine(output, values, 1));
  }

  variable(shape: readonly number[], lifetime?: "brief"): Variable {
    const { pool } = this.#storage;
    const size = shape.reduce((product, length) => product * length, 1);
    return this.#storage.variableOver(lifetime ? pool.take(size).fill(0) : pool.allocate(size), shape);
  }

  withPart(variable: Variable, first: number, count: number, use: (part: Variable) => void): void {
    this.#storage.lend(this.#values(variable).subarray(first, first + count), use);
  }

  assign(variable: Variable, values: Float32Array): void {
    if (values.length !== variable.size) throw new TypeError(`expected ${variable.size} numbers, not ${values.length}`);
    if (values !== this.#values(variable)) this.#values(variable).set(values);
  }

  read(tensor: Tensor): Float32Array {
    return this.#values(tensor).slice();
  }

  view(tensor: Tensor): Float32Array {
    return this.#values(tensor);
  }

  sliceRows(input: Tensor, first: number, count: number): Tensor {
    const [, width] = sizesOf(input);
    return this.tensor(this.#values(input).subarray(first * width, (first + count) * width), [count, width]);
  }

  add(sum: Tensor, addend: Tensor): Tensor {
    this.#math.combine(this.#values(sum), this.#values(sum), 1, this.#values(addend));
    return sum;
  }

  embedding(table: Weight, ids: Int32Array): Tensor {
    const [entries, width] = sizesOf(table.value);
    return this.build([ids.length, width], (output) =>
      this.#addon.gatherRows(this.#engine, ids.length, width, entries, ids, this.#values(table.value), output),
    );
  }

  embeddingBackward(outputGradient: Tensor, table: Weight, ids: Int32Array): void {
    if (!table.gradient) return;
    const [entries, width] = sizesOf(table.gradient);
    const arrays = [ids, this.#values(table.gradient), this.#values(outputGradient)] as const;
    this.#addon.scatterAddRows(this.#engine, ids.length, width, entries, ...arrays);
  }

  #normArgs(input: Tensor, { kind, epsilon, gain }: Norm): NormArgs {
    return [...sizesOf(input), kind === "layer", epsilon, this.#values(input), this.#values(gain.value)];
  }

  norm(input: Tensor, layer: Norm): Tensor {
    return this.build(input.shape, (output) =>
      this.#addon.norm(this.#engine, ...this.#normArgs(input, layer), this.#optional(layer.bias?.value), output),
    );
  }

  normBackward(outputGradient: Tensor, input: Tensor, layer: Norm, sum?: Tensor): Tensor {
    const result = sum ?? this.#storage.empty(input.shape);
    this.#addon.normBackward(
      this.#engine,
      ...this.#normArgs(input, layer),
      this.#values(outputGradient),
      this.#values(result),
      sum !== undefined,
      this.#optional(layer.gain.gradient),
    );
    this.#biasBackward(outputGradient, layer.bias);
    return result;
  }

  #biasBackward(outputGradient: Tensor, bias: Weight | undefined): void {
    if (bias?.gradient) this.#math.addColumnSums(this.#values(bias.gradient), this.#values(outputGradient));
  }

  linear(input: Tensor, { weight, bias }: Linear, residual?: Tensor): Tensor {
    const right = transpose(this.#matrix(weight.value));
    const epilogue = { addend: this.#optional(residual), bias: this.#optional(bias?.value) };
    return this.build([sizesOf(input)[0], right.columns], (output) =>
      this.#math.matmul(output, this.#matrix(input), right, epilogue),
    );
  }

  linearBackward(outputGradient: Tensor, input: Tensor, { weight, bias }: Linear): Tensor {
    this.#biasBackward(outputGradient, bias);
    const factors = [this.#matrix(outputGradient), this.#matrix(input), this.#projection(weight)] as const;
    return this.build(input.shape, (inputGradient) => this.#math.projectBackward(inputGradient, ...factors));
  }

  #activationArgs(input: Tensor, { kind, gated }: Activation): ActivationArgs {
    const [rows, width] = sizesOf(input);
    return [rows, gated ? width / 2 : width, ACTIVATIONS.indexOf(kind), gated, this.#values(input)];
  }

  activation(input: Tensor, activation: Activation): Tensor {
    const args = this.#activationArgs(input, activation);
    return this.build([args[0], args[1]], (output) => this.#addon.activation(this.#engine, ...args, output));
  }

  activationBackward(outputGradient: Tensor, input: Tensor, activation: Activation): Tensor {
    const args = this.#activationArgs(input, activation);
    return this.build(input.shape, (inputGradient) =>
      this.#addon.activationBackward(this.#engine, ...args, this.#values(outputGradient), inputGradient),
    );
  }

  #queryKeyNormArgs(qkv: Tensor, layer: QueryKeyNorm, { heads, kvHeads, headSize }: Heads): QueryKeyNormArgs {
    const gains = [this.#values(layer.query.value), this.#values(layer.key.value)] as const;
    return [sizesOf(qkv)[0], heads, kvHeads, headSize, layer.epsilon, this.#values(qkv), ...gains];
  }

  queryKeyNorm(qkv: Tensor, layer: QueryKeyNorm, heads: Heads): Tensor {
    const args = this.#queryKeyNormArgs(qkv, layer, heads);
    return this.build(qkv.shape, (output) => this.#addon.queryKeyNorm(this.#engine, ...args, output));
  }

  queryKeyNormBackward(outputGradient: Tensor, qkv: Tensor, layer: QueryKeyNorm, heads: Heads): Tensor {
    const args = this.#queryKeyNormArgs(qkv, layer, heads);
    const gainGradients = [this.#optional(layer.query.gradient), this.#optional(layer.key.gradient)] as const;
    this.#addon.queryKeyNormBackward(this.#engine, ...args, this.#values(outputGradient), ...gainGradients);
    return outputGradient;
  }

  #rotate(qkv: Tensor, angles: Tensor, { heads, kvHeads, headSize }: Heads, inverse: boolean): Tensor {
    const sizes = [sizesOf(qkv)[0], sizesOf(angles)[0], heads, kvHeads, headSize] as const;
    this.#addon.rotary(this.#engine, ...sizes, this.#values(qkv), this.#values(angles), inverse);
    return qkv;
  }

  rotary(qkv: Tensor, angles: Tensor, heads: Heads): Tensor {
    return this.#rotate(qkv, angles, heads, false);
  }

  rotaryBackward(qkvGradient: Tensor, angles: Tensor, heads: Heads): Tensor {
    return this.#rotate(qkvGradient, angles, heads, true);
  }

  #sequenceArgs(qkv: Tensor, length: number, { heads, kvHeads, headSize }: Heads, output: Float32Array): SequenceArgs {
    return [sizesOf(qkv)[0] / length, length, heads, kvHeads, headSize, this.#values(qkv), output];
  }

  attention(qkv: Tensor, attention: Attention): Attended {
    const [rows] = sizesOf(qkv);
    const logSumExp = this.#storage.empty([rows * attention.heads]);
    const output = this.build([rows, attention.heads * attention.headSize], (values) => {
      const args = this.#sequenceArgs(qkv, attention.sequenceLength, attention, values);
      this.#addon.attention(
        this.#engine,
        this.#precision,
        ...args,
        this.#values(logSumExp),
        ...attentionMaskArgs(attention),
      );
    });
    return { output, saved: [logSumExp] };
  }

  attentionBackward(outputGradient: Tensor, qkv: Tensor, { output, saved }: Attended, attention: Attention): Tensor {
    return this.build(qkv.shape, (qkvGradient) =>
      this.#addon.attentionBackward(
        this.#engine,
        this.#precision,
        ...this.#sequenceArgs(qkv, attention.sequenceLength, attention, this.#values(output)),
        this.#values(saved[0] as Tensor),
        ...attentionMaskArgs(attention),
        this.#values(outputGradient),
        qkvGradient,
      ),
    );
  }

  cachedAttention(qkv: Tensor, cache: Variable, start: number, heads: Heads): Tensor {
    const [rows] = sizesOf(qkv);
    return this.build([rows, heads.heads * heads.headSize], (output) => {
      const args = this.#sequenceArgs(qkv, rows, heads, output);
      this.#addon.cachedAttention(this.#engine, ...args, sizesOf(cache)[0], start, this.#values(cache));
    });
  }

  dropout(input: Tensor, dropout: Dropout, groupScales: Float32Array = Float32Array.of(1)): Tensor {
    const args = [...sizesOf(input), groupScales.length, ...maskArgs(dropout), groupScales] as const;
    return this.build(input.shape, (output) => this.#addon.dropout(this.#engine, ...args, this.#values(input), output));
  }

  #outputArrays(output: OutputMatrix): Pick<LossArrays, "output" | "bias"> {
    const { bias } = output;
    return {
      output: this.#projection(output),
      bias: bias && { values: this.#values(bias.value), gradient: this.#optional(bias.gradient) },
    };
  }

  crossEntropy(
    input: Tensor,
    output: OutputMatrix,
    targets: Int32Array,
    settings: LossSettings,
    shard?: VocabularyShard,
  ): RowLosses {
    const losses = this.#storage.empty([targets.length]);
    const arrays = {
      input: this.#matrix(input),
      ...this.#outputArrays(output),
      targets,
      shard,
      losses: this.#values(losses),
    };
    const inputGradient = this.build(input.shape, (gradient) =>
      learnFromScoredRows(this.#math, this.#storage.pool, arrays, gradient, settings),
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
    const arrays = { input: this.#matrix(input), ...this.#outputArrays(output), targets, shard, losses };
    projectedLoss(this.#math, this.#storage.pool, arrays, { topTokens });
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
      input: this.#matrix(input),
      output: {
        weight: this.#matrix(chosenRows.get(output) as Tensor),
        gradient: this.#optional(gradients.get(output)),
      },
    });
    const results: RowLosses[] = [];
    const studentArrays = students.map((student) => {
      const [losses, inputGradient] = [this.#storage.empty(shape.slice(0, 1)), this.#storage.empty(shape)];
      results.push({ losses, inputGradient });
      const written = { losses: this.#values(losses), inputGradient: this.#values(inputGradient) };
      return { ...arraysOf(student), ...written, scale: student.scale };
    });
    distilledLoss(this.#math, this.#storage.pool, arraysOf(teacher), studentArrays, distillation);
    for (const [output, gradient] of gradients) this.embeddingBackward(gradient, output, ids);
    for (const tensor of [...chosenRows.values(), ...gradients.values()]) tensor.dispose();
    return results;
  }

  sumsOfSquares(tensors: readonly Tensor[]): Tensor {
    return this.build([tensors.length], (sums) =>
      sums.set(tensors.map((tensor) => this.#math.sumOfSquares(this.#values(tensor)))),
    );
  }

  adamw({ value, gradient }: Required<Weight>, mean: Variable, variance: Variable, step: AdamWStep): void {
    const arrays = [this.#values(value), this.#values(gradient), this.#values(mean), this.#values(variance)] as const;
    const settings = [step.learningRate, step.beta1, step.beta2, step.epsilon, step.weightDecay] as const;
    this.#addon.adamw(this.#engine, value.size, ...arrays, step.step, ...settings, step.gradientScale);
  }

  muon(weights: readonly MuonWeight[], step: MuonStep): void {
    const matrices = weights.flatMap(({ value, gradient, momentum, rowBlocks }) => {
      const [, columns] = sizesOf(value);
      let end = 0;
      return rowBlocks.map((rows): MuonMatrix => {
        end += rows * columns;
        const block = (tensor: Tensor): Float32Array => this.#values(tensor).subarray(end - rows * columns, end);
        return [rows, columns, block(value), block(gradient), block(momentum)];
      });
    });
    const settings = [step.learningRate, step.momentum, step.weightDecay, step.gradientScale] as const;
    const { steps, a, b, c, minNorm } = NEWTON_SCHULZ;
    this.#addon.muon(this.#engine, this.#precision, ...settings, steps, a, b, c, minNorm, matrices);
  }
}

export async function openNativeBackend(options: EngineOptions & { precision: Precision }): Promise<Backend> {
  const { addon, engine, device } = await openEngine(options);
  return new NativeBackend(addon, engine, options.precision, device);
}
