import { type Mesh, type Span, type Split, type Tile, tilesOfRows, wholeTile } from "@offramp/core-parallel";
import type { AdamWWeight, MuonWeight, Ops, Tensor, Variable } from "@offramp/kernels";
import type { OptimizerConfig } from "./config.js";
import { updateRound } from "./gathered-muon.js";
import type { LossScale } from "./loss-scale.js";
import { bySize, onOneRank, type Placement, shareRows, stateNames, type Trainable, usesMuon } from "./placement.js";
import { type Piece, Replicas } from "./replicas.js";
import { learningRate } from "./schedule.js";
import { isWhole, scaleSlots, withSlot } from "./slot.js";

export interface StepResult {
  /** False if the gradient was not finite on some rank. Weights and state are then as they were. */
  readonly applied: boolean;
  readonly learningRate: number;
  /** Before clipping. */
  readonly gradientNorm: number;
  /** In the order of the parameters. */
  readonly gradientNorms: Float32Array;
}

/** What this rank has of a weight, or of one of its buffers: some tiles of the whole, stacked. */
export interface TensorShard {
  readonly parameter: Trainable;
  /** Such as "mean". Undefined for the weight itself. */
  readonly buffer: string | undefined;
  readonly variable: Variable;
  readonly tiles: readonly Tile[];
  /** False if a lower rank has the same numbers. */
  readonly isFirstCopy: boolean;
}

export class Optimizer {
  readonly mesh: Mesh;
  readonly lossScale: LossScale | undefined;
  /** With the step number and any loss scale, those of all ranks are all that resuming needs. */
  readonly shards: readonly TensorShard[];
  readonly #placement: Placement;
  readonly #replicas: Replicas;
  /** The split matrices that Muon updates here, a tensor rank each at a time. */
  readonly #rounds: Piece[][] = [];
  readonly #buffers: Map<string, Variable> = new Map();

  constructor(
    private readonly ops: Ops,
    readonly parameters: readonly Trainable[],
    private readonly config: OptimizerConfig,
    private readonly totalSteps: number,
    { placement = onOneRank(), lossScale }: { placement?: Placement; lossScale?: LossScale | undefined } = {},
  ) {
    const { mesh } = placement;
    const zero = mesh.data.size > 1 ? placement.zero : 0;
    const held = parameters.filter((parameter) => placement.stagesOf(parameter).includes(mesh.pipeline.rank));
    const rows = shareRows(held, config.kind, mesh.data.size, (one) => placement.stagesOf(one).length > 1);
    this.mesh = mesh;
    this.lossScale = lossScale;
    this.#placement = { ...placement, zero };
    this.#replicas = new Replicas(
      ops,
      held,
      mesh.data,
      zero,
      (parameter) => rows.get(parameter) as Span[],
      placement.backwardOrder ?? [],
    );
    const gathered = bySize(held).flatMap((one) => (this.#isGathered(one) && this.#replicas.pieces.get(one)) || []);
    while (gathered.length > 0) this.#rounds.push(gathered.splice(0, mesh.tensor.size));
    this.shards = held.flatMap((parameter) => [...this.#weightOf(parameter), ...this.#makeBuffers(parameter)]);
  }

  #isGathered({ role, split }: Trainable): boolean {
    return usesMuon(this.config.kind, role) && split !== undefined;
  }

  #isFirstCopy(parameter: Trainable, isSharedOut: boolean): boolean {
    const { tensor, data, pipeline } = this.mesh;
    return (
      (isSharedOut || data.rank === 0) &&
      (parameter.split !== undefined || tensor.rank === 0) &&
      this.#placement.stagesOf(parameter)[0] === pipeline.rank
    );
  }

  #tilesOf({ split, shape }: Trainable, rows?: Span): readonly Tile[] {
    const tiles = split?.tiles[this.mesh.tensor.rank] ?? [wholeTile(shape)];
    return rows ? tilesOfRows(tiles, rows) : tiles;
  }

  #weightOf(parameter: Trainable): TensorShard[] {
    const isSharedOut = this.#placement.zero === 3;
    const piece = isSharedOut ? this.#replicas.pieces.get(parameter) : undefined;
    if (isSharedOut && !piece) return [];
    const [variable, tiles] = [piece?.value.tensor ?? parameter.value, this.#tilesOf(parameter, piece?.rows)];
    return [{ parameter, buffer: undefined, variable, tiles, isFirstCopy: this.#isFirstCopy(parameter, isSharedOut) }];
  }

  #makeBuffers(parameter: Trainable): TensorShard[] {
    const piece = this.#replicas.pieces.get(parameter);
    const whole = this.#isGathered(parameter) ? parameter.split?.shape : undefined;
    if (!piece || (whole && !this.#rounds.some((round) => round[this.mesh.tensor.rank] === piece))) return [];
    return stateNames(this.config.kind, parameter.role).map((buffer) => {
      const variable = this.ops.variable(whole ?? piece.shape);
      this.#buffers.set(`${parameter.name}.${buffer}`, variable);
      const tiles = whole ? [wholeTile(whole)] : this.#tilesOf(parameter, piece.rows);
      return {
        parameter,
        buffer,
        variable,
        tiles,
        isFirstCopy: this.#isFirstCopy(parameter, this.#placement.zero > 0),
      };
    });
  }

  /** Of the weights, gradients and state that this rank keeps from step to step. */
  get bytes(): number {
    const gradients = this.parameters.flatMap(({ gradient }) => gradient ?? []);
    const all = new Set([...this.shards.map(({ variable }) => variable), ...this.#replicas.variables, ...gradients]);
    return [...all].reduce((sum, { size }) => sum + size * Float32Array.BYTES_PER_ELEMENT, 0);
  }

  /** From ZeRO 2 on, every use of a parameter must come between this and a call of its result, on all data ranks at once. Holds may nest. */
  hold(parameters: readonly Trainable[], learning: boolean): () => void {
    return this.#replicas.hold(parameters, learning);
  }

  /**
   * Runs a backward pass, so that the data ranks can sum gradients while it goes on. `isLast` promises that `step` comes
   * before any other. All data ranks must agree.
   */
  backward<Result>(pass: () => Result, isLast: boolean): Result {
    return this.#replicas.backward(pass, isLast);
  }

  /** Gives each piece its gradient over the whole mesh. */
  #finishGradients(stageFactor: number): void {
    const { ops } = this;
    const { stagesOf, isPartial } = this.#placement;
    const { tensor, pipeline } = this.mesh;
    const pieces = [...this.#replicas.pieces.values()];
    const partial = pieces.flatMap(({ parameter, gradient }) => (isPartial(parameter) ? [gradient] : []));
    this.#replicas.reduceGradients();
    if (tensor.size > 1) tensor.tensors(ops).allReduce(partial)();
    if (stageFactor !== 1)
      scaleSlots(
        ops,
        pieces.map(({ gradient }) => gradient),
        stageFactor,
      );
    for (const { parameter, gradient } of pieces) {
      const stages = stagesOf(parameter);
      if (stages.length > 1) pipeline.group(stages).tensors(ops).allReduce([gradient])();
    }
  }

  /** Of each parameter, over all ranks. */
  #sumsOfSquares(
    parts: readonly Pick<TensorShard, "parameter" | "variable" | "isFirstCopy">[],
    read: (squares: Tensor) => Float32Array = this.ops.read,
  ): Float64Array {
    const tensor = this.ops.sumsOfSquares(parts.map(({ variable }) => variable));
    const squares = read(tensor);
    tensor.dispose();
    // A further copy adds nothing, unless it is not finite.
    const own = new Map(
      parts.map(({ parameter, isFirstCopy }, at) => [parameter, (squares[at] as number) * Number(isFirstCopy)]),
    );
    return this.mesh.world.totals(Float64Array.from(this.parameters, (parameter) => own.get(parameter) ?? 0));
  }

  /** In the order of the parameters. Every rank must ask. */
  weightNorms(): Float32Array {
    return Float32Array.from(this.#sumsOfSquares(this.shards.filter(({ buffer }) => !buffer)), Math.sqrt);
  }

  /**
   * Sums the gradients over the ranks, clips them by their global norm, updates the weights and clears the gradients.
   * Steps count from 1. `stageFactor` multiplies this pipeline stage's gradients before any other's are added. `read` is
   * the step's one wait for the device, before the update, so a caller can fetch its own figures in it.
   */
  step(step: number, stageFactor: number = 1, read?: (squares: Tensor) => Float32Array): StepResult {
    const { ops, config } = this;
    const { scale = 1, skippedSteps = 0 } = this.lossScale?.state ?? {};
    const pieces = [...this.#replicas.pieces.values()];
    this.#finishGradients(stageFactor);
    const squares = this.#sumsOfSquares(
      pieces.map(({ parameter, gradient: { tensor: variable } }) => ({
        parameter,
        variable,
        isFirstCopy: this.#isFirstCopy(parameter, this.#placement.zero > 0),
      })),
      read,
    );
    const gradientNorm = Math.sqrt(squares.reduce((total, square) => total + square, 0)) / scale;
    const rate = learningRate(config, step - skippedSteps, this.totalSteps);
    const applied = Number.isFinite(gradientNorm);
    const clipping = config.clipNorm > 0 ? Math.min(1, config.clipNorm / (gradientNorm + 1e-6)) : 1;
    if (applied) this.#update({ step: step - skippedSteps, learningRate: rate, gradientScale: clipping / scale });
    else
      scaleSlots(
        ops,
        pieces.map(({ gradient }) => gradient),
        0,
      );
    this.lossScale?.update(!applied);
    const gradientNorms = Float32Array.from(squares, (square) => Math.sqrt(square) / scale);
    return { applied, learningRate: rate, gradientNorm, gradientNorms };
  }

  #update(now: { step: number; learningRate: number; gradientScale: number }): void {
    const { ops } = this;
    const settings = { ...this.config, ...now };
    const buffer = ({ name }: Trainable, kind: string): Variable => this.#buffers.get(`${name}.${kind}`) as Variable;
    const matrixOf = ({ parameter, value, gradient }: Piece): MuonWeight => ({
      value: value.tensor,
      gradient: gradient.tensor,
      momentum: buffer(parameter, "momentum"),
      rowBlocks: parameter.rowBlocks,
    });
    const pieces = [...this.#replicas.pieces.values()];
    const isMuons = ({ parameter }: Piece): boolean => usesMuon(settings.kind, parameter.role);
    for (const decays of [true, false]) {
      const adamw = { ...settings, weightDecay: decays ? settings.weightDecay : 0 };
      const whole: AdamWWeight[] = [];
      for (const { parameter, value, gradient } of pieces.filter((piece) => !isMuons(piece))) {
        if (decays === (parameter.role === "vector")) continue;
        const state = { mean: buffer(parameter, "mean"), variance: buffer(parameter, "variance") };
        if (isWhole(value) && isWhole(gradient))
          whole.push({ value: value.tensor, gradient: gradient.tensor, ...state });
        else
          withSlot(ops, value, (value) =>
            withSlot(ops, gradient, (gradient) => ops.adamw([{ value, gradient, ...state }], adamw)),
          );
      }
      ops.adamw(whole, adamw);
    }
    ops.muon(pieces.filter((piece) => isMuons(piece) && !piece.parameter.split).map(matrixOf), settings);
    for (const round of this.#rounds) {
      const parts = round.map((piece) => ({ ...matrixOf(piece), split: piece.parameter.split as Split }));
      updateRound(ops, this.mesh.tensor, parts, (whole) => ops.muon([whole], settings));
    }
    this.#replicas.publishValues();
  }

  /** Frees the state. The gradients that the parameters have belong to them. */
  dispose(): void {
    for (const variable of [...this.#buffers.values(), ...this.#replicas.variables]) variable.dispose();
  }
}
