import type { MuonWeight, Ops, Variable } from "@offramp/kernels";
import type { OptimizerConfig } from "./config.js";
import { learningRate } from "./schedule.js";

/** What an optimizer needs to know of a parameter. */
export interface Trainable {
  readonly name: string;
  /** Muon takes each `matrix`. A `vector` (a norm's gain, a bias) is never decayed. */
  readonly role: "matrix" | "table" | "vector";
  /** The row counts of the matrices that are stacked in this one. */
  readonly rowBlocks: readonly number[];
  readonly value: Variable;
  /** The optimizer makes this. Backward passes add to it, over any number of micro-batches, and a step clears it. */
  gradient: Variable | undefined;
}

export interface StepResult {
  /** False if the gradient was not finite. Weights and state are then as they were. */
  readonly applied: boolean;
  readonly learningRate: number;
  /** Before clipping. */
  readonly gradientNorm: number;
  /** In the order of the parameters. */
  readonly gradientNorms: Float32Array;
}

/** The names of the buffers, each the size of the parameter, that an optimizer keeps for it. */
export function stateNames(kind: OptimizerConfig["kind"], role: Trainable["role"]): readonly string[] {
  return kind === "muon" && role === "matrix" ? ["momentum"] : ["mean", "variance"];
}

export class Optimizer {
  /** All that resuming needs, besides the step number, by "PARAMETER.mean" and the like. */
  readonly state: ReadonlyMap<string, Variable>;

  constructor(
    private readonly ops: Ops,
    readonly parameters: readonly Trainable[],
    private readonly config: OptimizerConfig,
    private readonly totalSteps: number,
  ) {
    const state = new Map<string, Variable>();
    for (const parameter of parameters) {
      const { name, role, value } = parameter;
      parameter.gradient ??= ops.variable(value.shape);
      for (const buffer of stateNames(config.kind, role)) state.set(`${name}.${buffer}`, ops.variable(value.shape));
    }
    this.state = state;
  }

  /** Clips the gradients by their global norm, updates the weights and clears the gradients. Steps count from 1. */
  step(step: number): StepResult {
    const { ops, config } = this;
    const sums = ops.sumsOfSquares(this.parameters.map(({ gradient }) => gradient as Variable));
    const squares = ops.read(sums);
    sums.dispose();
    const gradientNorm = Math.sqrt(squares.reduce((total, square) => total + square, 0));
    const rate = learningRate(config, step, this.totalSteps);
    const applied = Number.isFinite(gradientNorm);
    const gradientScale = config.clipNorm > 0 ? Math.min(1, config.clipNorm / (gradientNorm + 1e-6)) : 1;
    if (applied) this.#update({ step, learningRate: rate, gradientScale });
    else
      for (const { value, gradient } of this.parameters) ops.assign(gradient as Variable, new Float32Array(value.size));
    return { applied, learningRate: rate, gradientNorm, gradientNorms: squares.map(Math.sqrt) };
  }

  #update(now: { step: number; learningRate: number; gradientScale: number }): void {
    const settings = { ...this.config, ...now };
    const matrices: MuonWeight[] = [];
    for (const { name, role, rowBlocks, value, gradient } of this.parameters) {
      const weight = { value, gradient: gradient as Variable };
      const buffer = (kind: string): Variable => this.state.get(`${name}.${kind}`) as Variable;
      const weightDecay = role === "vector" ? 0 : settings.weightDecay;
      if (this.state.has(`${name}.momentum`)) matrices.push({ ...weight, momentum: buffer("momentum"), rowBlocks });
      else this.ops.adamw(weight, buffer("mean"), buffer("variance"), { ...settings, weightDecay });
    }
    this.ops.muon(matrices, settings);
  }

  /** Frees the state. The gradients belong to the parameters. */
  dispose(): void {
    for (const buffer of this.state.values()) buffer.dispose();
  }
}
