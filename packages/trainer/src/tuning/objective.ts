import type { Backward, EarlyExitModel, Head, HeadScores, Placing, TokenBatch } from "@offramp/early-exit";
import { type Ops, randomKey, randomUniform, type Tensor } from "@offramp/kernels";
import { consume, type Handover, type Parameter, PassContext, TrainingPass } from "@offramp/transformer";
import type { HeldOutBatch, StepPosition as Position, StageObjective } from "../shard/shard.js";
import { distilOverRanks } from "./distil.js";
import { FITTED_TOKENS, fitHeads } from "./fit.js";
import { batchOf, type Piece, pieceLengthOf, piecesAt, wholeSequences } from "./pieces.js";
import type { TuningConfig } from "./resolve.js";
import type { DistillationConfig } from "./settings.js";
import type { StateFile } from "./state-file.js";
import { idsOfStep } from "./vocabulary.js";

/** In `file`, the sequences that are held out come first, and then any that are trained on. */
export interface StoredExamples {
  readonly file: StateFile;
  readonly heldOut: number;
  readonly training: number;
}

/** What the heads of one pass read. */
interface Inputs {
  readonly context: PassContext;
  stateOf(head: Head): Tensor;
  /** For a drafter: each row's previous last state, [rows, hidden]. */
  previous(): Float32Array;
  dispose(): void;
}

function disposeAll(context: PassContext, states: ReadonlyMap<number, Tensor>): void {
  for (const part of [...states.values(), context]) part.dispose();
}

/** The weighted sum of the exits' losses. Gradients stop at the states that they read. */
export class TuningObjective implements StageObjective {
  /** This stage's. */
  readonly #students: readonly Head[];
  readonly #teacher: Head;
  readonly #pieceLength: number;

  constructor(
    private readonly model: EarlyExitModel,
    private readonly config: TuningConfig,
    private readonly examples: StoredExamples,
    /** Every id, the most frequent first. */
    private readonly ranking: Int32Array,
    private readonly placing: Placing = {},
  ) {
    this.#teacher = model.heads.at(-1) as Head;
    this.#students = (placing.stage ?? model).heads.filter((head) => head !== this.#teacher);
    this.#pieceLength = pieceLengthOf(model.heads.slice(0, -1), config);
  }

  /** Runs this stage's layers, keeping nothing but the states that its heads read. */
  #liveInputs(ops: Ops, { inputs, sequenceLength }: TokenBatch, handover: Handover): Omit<Inputs, "previous"> {
    const { backbone, config } = this.model;
    const { stage, spread } = this.placing;
    const context = new PassContext(ops, config, { sequenceLength, spread, rows: inputs.length });
    const states: Map<number, Tensor> = new Map();
    const keep = (depth: number, state: Tensor): void => {
      if (this.#students.some((head) => head.depth === depth))
        states.set(depth, ops.sliceRows(state, 0, state.shape[0] as number));
    };
    backbone.apply(context, inputs, keep, { ...stage, ...handover }).dispose();
    return { context, stateOf: ({ depth }) => states.get(depth) as Tensor, dispose: () => disposeAll(context, states) };
  }

  /** `stored` is where the batch's rows are in the state file. */
  #storedInputs(ops: Ops, { inputs, sequenceLength }: TokenBatch, stored: readonly Piece[]): Inputs {
    const { backbone, config } = this.model;
    const { file } = this.examples;
    const context = new PassContext(ops, config, { sequenceLength, spread: this.placing.spread });
    const states: Map<number, Tensor> = new Map();
    if (this.#students[0]?.depth === 0) {
      const positions = stored.flatMap(({ start, length }) => Array.from({ length }, (_, at) => start + at));
      states.set(0, context.run(backbone.embedding, { ids: inputs, positions: Int32Array.from(positions) }));
    }
    const stateOf = ({ depth }: Head): Tensor => {
      const state = states.get(depth) ?? ops.tensor(file.states(stored, depth), [inputs.length, config.hidden]);
      states.set(depth, state);
      return state;
    };
    return {
      context,
      stateOf,
      previous: () =>
        file.states(
          stored.map((piece) => ({ ...piece, start: piece.start - 1 })),
          this.#teacher.depth,
        ),
      dispose: () => disposeAll(context, states),
    };
  }

  /** As `Objective.forward`: gets the states, and returns the step that runs the heads and adds to their gradients. */
  forward(ops: Ops, batch: TokenBatch, position: Position, handover: Handover): Backward {
    const { distillation } = this.config;
    const backward =
      (inputs: Pick<Inputs, "dispose">, learn: () => Tensor[]): Backward =>
      () => {
        const losses = learn();
        inputs.dispose();
        return new Map(this.#students.map(({ layer }, index) => [layer, losses[index] as Tensor]));
      };
    if (!distillation) {
      const live = this.#liveInputs(ops, batch, handover);
      return backward(live, () => this.#learn(live, batch, position));
    }
    const first = (position.firstSequence * batch.sequenceLength) / this.#pieceLength;
    const stored = piecesAt(position.step, this.examples.training, this.#pieceLength, this.config)
      .slice(first, first + batch.inputs.length / this.#pieceLength)
      .map((piece) => ({ ...piece, sequence: this.examples.heldOut + piece.sequence }));
    const inputs = this.#storedInputs(ops, batch, stored);
    const parameters = this.#students.flatMap((head) => head.parameters);
    return backward(inputs, () =>
      inputs.context.learning({ parameters }, () => this.#distil(inputs, position, distillation)),
    );
  }

  #scaleOf({ layer }: Head, { stepTokens, lossScale = 1 }: Position): number {
    const { layers, lossWeights } = this.config.exits;
    return ((lossWeights[layers.indexOf(layer)] ?? 1) * lossScale) / stepTokens;
  }

  #learn({ context, stateOf }: Omit<Inputs, "previous">, { targets }: TokenBatch, position: Position): Tensor[] {
    return this.#students.map((head) => {
      const settings = { scale: this.#scaleOf(head, position), temperature: 1, weightByConfidence: false };
      const { losses, stateGradient } = head.train(context, { state: stateOf(head) }, targets, settings);
      stateGradient.dispose();
      return losses;
    });
  }

  #distil(
    inputs: Inputs,
    position: Position,
    { temperature, tokens: size, ownFeatures }: DistillationConfig,
  ): Tensor[] {
    const { context, stateOf } = inputs;
    const { step } = position;
    const drafter = this.#students.find(({ isDrafter }) => isDrafter);
    const previous = drafter && this.#drafterInput(inputs, drafter, position, ownFeatures);
    const predictionOf = (head: Head): { tape: TrainingPass["tape"]; input: Tensor; output: Parameter } => {
      const pass = new TrainingPass(context);
      return {
        tape: pass.tape,
        input: head.final(pass, { state: stateOf(head), previous }),
        output: head.layers.output,
      };
    };
    const teacher = predictionOf(this.#teacher);
    const students = this.#students.map((head) => ({ ...predictionOf(head), scale: this.#scaleOf(head, position) }));
    const covered = idsOfStep(this.ranking, position.stepTargets, {
      size,
      seed: this.config.training.seed,
      step,
    });
    const results = distilOverRanks(context, teacher, students, { ...covered, temperature });
    for (const [index, { tape, input }] of students.entries())
      tape.backward(input, results[index]?.inputGradient as Tensor);
    teacher.tape.keepOnly(teacher.input).dispose();
    previous?.dispose();
    return results.map(({ losses }) => losses);
  }

  /** After a first draft there is no last state yet, and the drafter reads its own features. So do a `share` of rows. */
  #drafterInput(inputs: Inputs, drafter: Head, { step, firstSequence }: Position, share: number): Tensor {
    const { context } = inputs;
    const { ops, layout } = context;
    const state = inputs.stateOf(drafter);
    const [rows, hidden] = state.shape as [number, number];
    const previous = inputs.previous();
    if (share === 0) return ops.tensor(previous, state.shape);
    const own = consume(ops.tensor(previous, state.shape), (verified) =>
      consume(context.run(drafter, { state, previous: verified }), (features) => ops.read(features)),
    );
    const key = randomKey(this.config.training.seed, "own features");
    for (let row = 0; row < rows; row++) {
      if (
        row % this.#pieceLength === 0 ||
        randomUniform(key, step, firstSequence * layout.sequenceLength + row) >= share
      )
        continue;
      previous.set(own.subarray((row - 1) * hidden, row * hidden), row * hidden);
    }
    return ops.tensor(previous, state.shape);
  }

  /** Suits new heads to the states of the first training sequences. */
  fit(ops: Ops): void {
    const { file, heldOut, training } = this.examples;
    const { seqLength } = this.config.training;
    const count = Math.min(training, Math.ceil(FITTED_TOKENS / seqLength));
    const stored = wholeSequences(heldOut, count, seqLength);
    const inputs = this.#storedInputs(
      ops,
      batchOf(stored, (sequence) => file.tokens(sequence), seqLength),
      stored,
    );
    fitHeads(inputs.context, this.model, inputs.stateOf);
    inputs.dispose();
  }

  /** Over the whole vocabulary, from stored states, so that no stage needs another. */
  score(ops: Ops, batch: HeldOutBatch): HeadScores[] {
    const { firstSequence = 0, sequenceLength, targets } = batch;
    const inputs = this.#storedInputs(
      ops,
      batch,
      wholeSequences(firstSequence, targets.length / sequenceLength, sequenceLength),
    );
    const previous = ops.tensor(inputs.previous(), [targets.length, this.model.config.hidden]);
    const scores = (this.placing.stage ?? this.model).heads.map((head) => ({
      layer: head.layer,
      ...head.score(inputs.context, { state: inputs.stateOf(head), previous }, batch.targets),
    }));
    previous.dispose();
    inputs.dispose();
    return scores;
  }
}
