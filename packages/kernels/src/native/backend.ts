import type { Tensor, Variable } from "@tensorflow/tfjs-core";
import { InputError } from "../errors.js";
import type {
  Activation,
  AdamWStep,
  Attended,
  Attention,
  Backend,
  BackendName,
  Dropout,
  Heads,
  Linear,
  LossSettings,
  MuonStep,
  Norm,
  Precision,
  Weight,
} from "../ops.js";
import { dropThreshold } from "../random.js";
import {
  type ActivationArgs,
  type Addon,
  type Engine,
  loadAddon,
  type MaskArgs,
  type NormArgs,
  type SequenceArgs,
} from "./addon.js";
import { Arithmetic, type Operand, operand, transpose } from "./arithmetic.js";
import { muonUpdate } from "./muon.js";
import { NativeStorage } from "./storage.js";
import { availableThreads } from "./threads.js";

/** In the order of ActivationKind in native/kernel_table.h. */
const ACTIVATIONS: readonly Activation["kind"][] = ["gelu", "gelu-tanh", "relu", "silu"];

/** Rows whose logits exist at one time. Fewer would spend too much of the time on reading the output matrix. */
const LOSS_ROWS = 512;

function sizesOf(matrix: Tensor): [rows: number, width: number] {
  if (matrix.rank !== 2) throw new TypeError(`expected a matrix, not a tensor of shape [${matrix.shape}]`);
  return matrix.shape as [number, number];
}

function maskArgs(dropout: Dropout | undefined): MaskArgs {
  if (!dropout) return [0, 1, 0, 0];
  const { rate, key, firstRow } = dropout;
  return [dropThreshold(rate), 1 / (1 - rate), (key[0] + firstRow) >>> 0, key[1]];
}

/** Maps each op's tensors to the addon's arrays. The addon checks their lengths. */
class NativeBackend implements Backend {
  readonly name: BackendName = "native";
  readonly onHost: boolean = true;
  readonly #addon: Addon;
  readonly #engine: Engine;
  readonly #storage: NativeStorage;
  readonly #math: Arithmetic;

  constructor(
    addon: Addon,
    engine: Engine,
    readonly precision: Precision,
    readonly device: string,
  ) {
    this.#addon = addon;
    this.#engine = engine;
    this.#storage = NativeStorage.open(addon);
    this.#math = new Arithmetic(addon, engine, precision);
  }

  #values(tensor: Tensor): Float32Array {
    return this.#storage.values(tensor);
  }

  #optional(tensor: Tensor | undefined): Float32Array | undefined {
    return tensor && this.#values(tensor);
  }

  #operand(matrix: Tensor): Operand {
    return operand(this.#values(matrix), sizesOf(matrix)[1]);
  }

  /** A new tensor that `fill` writes. */
  #compute(shape: readonly number[], fill: (values: Float32Array) => void): Tensor {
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
    return this.#compute(shape, (output) => this.#math.combine(output, values, 1));
  }

  variable(shape: readonly number[]): Variable {
    return this.#storage.zeroVariable(shape);
  }

  assign(variable: Variable, values: Float32Array): void {
    if (values.length !== variable.size) throw new TypeError(`expected ${variable.size} numbers, not ${values.length}`);
    this.#values(variable).set(values);
  }

  read(tensor: Tensor): Float32Array {
    return this.#values(tensor).slice();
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
    return this.#compute([ids.length, width], (output) =>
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
    return this.#compute(input.shape, (output) =>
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
    const right = transpose(this.#operand(weight.value));
    const epilogue = { addend: this.#optional(residual), bias: this.#optional(bias?.value) };
    return this.#compute([sizesOf(input)[0], right.columns], (output) =>
      this.#math.matmul(output, this.#operand(input), right, epilogue),
    );
  }

  linearBackward(outputGradient: Tensor, input: Tensor, { weight, bias }: Linear): Tensor {
    this.#biasBackward(outputGradient, bias);
    return this.#compute(input.shape, (inputGradient) =>
      this.#projectionBackward(this.#operand(outputGradient), this.#operand(input), weight, inputGradient),
    );
  }

  #projectionBackward(outputGradient: Operand, input: Operand, weight: Weight, inputGradient: Float32Array): void {
    const sums = this.#optional(weight.gradient);
    if (sums) this.#math.matmul(sums, transpose(outputGradient), input, { addend: sums });
    this.#math.matmul(inputGradient, outputGradient, this.#operand(weight.value));
  }

  #activationArgs(input: Tensor, { kind, gated }: Activation): ActivationArgs {
    const [rows, width] = sizesOf(input);
    return [rows, gated ? width / 2 : width, ACTIVATIONS.indexOf(kind), gated, this.#values(input)];
  }

  activation(input: Tensor, activation: Activation): Tensor {
    const args = this.#activationArgs(input, activation);
    return this.#compute([args[0], args[1]], (output) => this.#addon.activation(this.#engine, ...args, output));
  }

  activationBackward(outputGradient: Tensor, input: Tensor, activation: Activation): Tensor {
    const args = this.#activationArgs(input, activation);
    return this.#compute(input.shape, (inputGradient) =>
      this.#addon.activationBackward(this.#engine, ...args, this.#values(outputGradient), inputGradient),
    );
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
    const output = this.#compute([rows, attention.heads * attention.headSize], (values) => {
      const args = this.#sequenceArgs(qkv, attention.sequenceLength, attention, values);
      this.#addon.attention(this.#engine, ...args, this.#values(logSumExp), ...maskArgs(attention.dropout));
    });
    return { output, saved: [logSumExp] };
  }

  attentionBackward(outputGradient: Tensor, qkv: Tensor, { output, saved }: Attended, attention: Attention): Tensor {
    return this.#compute(qkv.shape, (qkvGradient) =>
      this.#addon.attentionBackward(
        this.#engine,
        ...this.#sequenceArgs(qkv, attention.sequenceLength, attention, this.#values(output)),
        this.#values(saved[0] as Tensor),
        ...maskArgs(attention.dropout),
        this.#values(outputGradient),
        qkvGradient,
      ),
    );
  }

  cachedAttention(qkv: Tensor, cache: Variable, start: number, heads: Heads): Tensor {
    const [rows] = sizesOf(qkv);
    return this.#compute([rows, heads.heads * heads.headSize], (output) => {
      const args = this.#sequenceArgs(qkv, rows, heads, output);
      this.#addon.cachedAttention(this.#engine, ...args, sizesOf(cache)[0], start, this.#values(cache));
    });
  }

  dropout(input: Tensor, dropout: Dropout, groupScales: Float32Array = Float32Array.of(1)): Tensor {
    const args = [...sizesOf(input), groupScales.length, ...maskArgs(dropout), groupScales] as const;
    return this.#compute(input.shape, (output) =>
      this.#addon.dropout(this.#engine, ...args, this.#values(input), output),
    );
  }

  /** Hands `use` the logits of each run of rows, and a function that picks those rows out of a per-row array. */
  #forLogits(
    input: Tensor,
    output: Weight,
    targets: Int32Array,
    scale: number,
    use: (logits: Operand, rowsOf: <T extends Float32Array | Int32Array>(all: T) => T) => void,
  ): void {
    const [rows, width] = sizesOf(input);
    if (targets.length !== rows) throw new TypeError(`expected ${rows} targets, not ${targets.length}`);
    const right = transpose(this.#operand(output.value));
    const runRows = Math.ceil(rows / Math.ceil(rows / LOSS_ROWS));
    const buffer = this.#storage.pool.take(runRows * right.columns);
    for (let first = 0; first < rows; first += runRows) {
      const end = Math.min(rows, first + runRows);
      const rowsOf = <T extends Float32Array | Int32Array>(all: T): T =>
        all.subarray(first * (all.length / rows), end * (all.length / rows)) as T;
      const logits = buffer.subarray(0, (end - first) * right.columns);
      this.#math.matmul(logits, operand(rowsOf(this.#values(input)), width), right, { scale });
      use(operand(logits, right.columns), rowsOf);
    }
    this.#storage.pool.release(buffer);
  }

  crossEntropy(
    input: Tensor,
    output: Weight,
    targets: Int32Array,
    { scale, temperature, weightByConfidence }: LossSettings,
  ): { losses: Tensor; inputGradient: Tensor } {
    const losses = this.#storage.empty([targets.length]);
    const inputGradient = this.#compute(input.shape, (gradients) =>
      this.#forLogits(input, output, targets, 1 / temperature, (logits, rowsOf) => {
        const args = [
          logits.rows,
          logits.columns,
          logits.values,
          rowsOf(targets),
          rowsOf(this.#values(losses)),
        ] as const;
        this.#addon.softmaxLoss(this.#engine, ...args, undefined, scale / temperature, weightByConfidence);
        const rows = operand(rowsOf(this.#values(input)), sizesOf(input)[1]);
        this.#projectionBackward(logits, rows, output, rowsOf(gradients));
      }),
    );
    return { losses, inputGradient };
  }

  score(input: Tensor, output: Weight, targets: Int32Array): { losses: Float32Array; topTokens: Int32Array } {
    const losses = new Float32Array(targets.length);
    const topTokens = new Int32Array(targets.length);
    this.#forLogits(input, output, targets, 1, ({ rows, columns, values }, rowsOf) => {
      const perRow = [rowsOf(targets), rowsOf(losses), rowsOf(topTokens)] as const;
      this.#addon.softmaxLoss(this.#engine, rows, columns, values, ...perRow, 0, false);
    });
    return { losses, topTokens };
  }

  sumsOfSquares(tensors: readonly Tensor[]): Tensor {
    return this.#compute([tensors.length], (sums) =>
      sums.set(tensors.map((tensor) => this.#math.sumOfSquares(this.#values(tensor)))),
    );
  }

  adamw({ value, gradient }: Required<Weight>, mean: Variable, variance: Variable, step: AdamWStep): void {
    const arrays = [this.#values(value), this.#values(gradient), this.#values(mean), this.#values(variance)] as const;
    const settings = [step.learningRate, step.beta1, step.beta2, step.epsilon, step.weightDecay] as const;
    this.#addon.adamw(this.#engine, value.size, ...arrays, step.step, ...settings, step.gradientScale);
  }

  muon({ value, gradient }: Required<Weight>, momentum: Variable, step: MuonStep): void {
    const [, columns] = sizesOf(value);
    let first = 0;
    for (const rows of step.rowBlocks) {
      const block = (tensor: Tensor): Float32Array =>
        this.#values(tensor).subarray(first * columns, (first + rows) * columns);
      const matrix = { weight: block(value), gradient: block(gradient), momentum: block(momentum), columns };
      muonUpdate(this.#math, this.#storage.pool, matrix, step);
      first += rows;
    }
  }
}

export async function openNativeBackend(options: {
  precision: Precision;
  /** Default: `OFFRAMP_ISA`, or else the best that the CPU has. */
  instructionSet?: string;
  threads?: number;
}): Promise<Backend> {
  const addon = await loadAddon();
  const supported = addon.instructionSets();
  const instructionSet = options.instructionSet ?? (process.env.OFFRAMP_ISA || (supported.at(-1) as string));
  if (!supported.includes(instructionSet)) {
    throw new InputError(`OFFRAMP_ISA is "${instructionSet}", but this CPU runs only ${supported.join(", ")}.`);
  }
  const threads = options.threads ?? availableThreads();
  const device = `CPU (${instructionSet}, ${threads} ${threads === 1 ? "thread" : "threads"})`;
  return new NativeBackend(addon, addon.createEngine(instructionSet, threads), options.precision, device);
}
