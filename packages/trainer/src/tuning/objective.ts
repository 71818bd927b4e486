import type { EarlyExitModel, Head, HeadScores, TokenBatch } from "@offramp/early-exit";
import { type Ops, randomKey, randomUniform, type Tensor } from "@offramp/kernels";
import { consume, PassContext } from "@offramp/transformer";
import type { Examples } from "./examples.js";
import { FITTED_TOKENS, fitHeads } from "./fit.js";
import { statesAt } from "./frozen-backbone.js";
import { batchOf, type Piece, pieceLengthOf, piecesAt, wholeSequence } from "./pieces.js";
import type { TuningConfig } from "./resolve.js";
import type { DistillationConfig } from "./settings.js";
import { idsOfStep } from "./vocabulary.js";

interface Position {
  readonly step: number;
  readonly firstSequence: number;
  readonly stepTokens: number;
}

/** What the heads of one pass read. */
interface Inputs {
  readonly context: PassContext;
  stateOf(head: Head): Tensor;
  /** For a drafter: each row's previous last state, [rows, hidden]. */
  previous(): Float32Array;
  dispose(): void;
}

export interface StoredBatch extends TokenBatch {
  readonly stored: readonly Piece[];
}

const isDrafter = (head: Head): boolean => head.entry?.kind === "drafter";

/** The weighted sum of the exits' losses. Gradients stop at the states that they read. */
export class TuningObjective {
  readonly #students: readonly Head[];
  readonly #teacher: Head;
  readonly #pieceLength: number;

  constructor(
    private readonly model: EarlyExitModel,
    private readonly config: TuningConfig,
    private readonly examples: Examples,
    /** Every id, the most frequent first. */
    private readonly ranking: Int32Array,
  ) {
    this.#students = model.heads.slice(0, -1);
    this.#teacher = model.heads.at(-1) as Head;
    this.#pieceLength = pieceLengthOf(this.#students, config);
  }

  #piecesAt(step: number): Piece[] {
    return piecesAt(step, this.examples.training, this.#pieceLength, this.config);
  }

  batchAt(step: number): TokenBatch {
    return batchOf(this.#piecesAt(step), this.examples.tokens, this.config.training.seqLength);
  }

  /** Whole sequences of the state file. */
  storedBatch(sequences: readonly number[]): StoredBatch {
    const { seqLength } = this.config.training;
    const stored = sequences.map((sequence) => wholeSequence(sequence, seqLength));
    return { ...batchOf(stored, (sequence) => this.examples.file.tokens(sequence), seqLength), stored };
  }

  /** `stored` is where the batch's rows are in the state file. Without it, the backbone runs as far as need be. */
  #inputs(ops: Ops, { inputs, sequenceLength }: TokenBatch, stored: readonly Piece[] | undefined): Inputs {
    const { backbone, config } = this.model;
    const { file } = this.examples;
    const context = new PassContext(ops, config, { sequenceLength });
    const states = statesAt(context, backbone, inputs, stored ? [] : this.#students.map(({ depth }) => depth));
    if (stored && this.#students[0]?.depth === 0) {
      const positions = stored.flatMap(({ start, length }) => Array.from({ length }, (_, at) => start + at));
      states.set(0, backbone.embed(context, inputs, Int32Array.from(positions)));
    }
    const stateOf = ({ depth }: Head): Tensor => {
      const state = states.get(depth) ?? ops.tensor(file.states(stored ?? [], depth), [inputs.length, config.hidden]);
      states.set(depth, state);
      return state;
    };
    return {
      context,
      stateOf,
      previous: () =>
        file.states(
          (stored ?? []).map((piece) => ({ ...piece, start: piece.start - 1 })),
          this.#teacher.depth,
        ),
      dispose: () => {
        for (const part of [...states.values(), context]) part.dispose();
      },
    };
  }

  /** As `Objective.forward`: gets the states, and returns the step that runs the heads and adds to their gradients. */
  forward(ops: Ops, batch: TokenBatch, position: Position): () => Map<number, Tensor> {
    const { distillation } = this.config;
    const { step, firstSequence } = position;
    const first = (firstSequence * batch.sequenceLength) / this.#pieceLength;
    const stored = this.#piecesAt(step)
      .slice(first, first + batch.inputs.length / this.#pieceLength)
      .map((piece) => ({ ...piece, sequence: this.examples.heldOut + piece.sequence }));
    const inputs = this.#inputs(ops, batch, distillation && stored);
    return () => {
      const losses = distillation ? this.#distil(inputs, position, distillation) : this.#learn(inputs, batch, position);
      inputs.dispose();
      return new Map(this.#students.map(({ layer }, index) => [layer, losses[index] as Tensor]));
    };
  }

  #scaleOf({ layer }: Head, { stepTokens }: Position): number {
    const { layers, lossWeights } = this.config.exits;
    return (lossWeights[layers.indexOf(layer)] ?? 1) / stepTokens;
  }

  #learn({ context, stateOf }: Inputs, { targets }: TokenBatch, position: Position): Tensor[] {
    return this.#students.map((head) => {
      const settings = { scale: this.#scaleOf(head, position), temperature: 1, weightByConfidence: false };
      const { losses, stateGradient } = head.train(context, stateOf(head), targets, settings);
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
    const drafter = this.#students.find(isDrafter);
    const previous = drafter && this.#drafterInput(inputs, drafter, position, ownFeatures);
    const teaching = this.#teacher.forward(context, stateOf(this.#teacher), { training: false });
    const students = this.#students.map((head) => {
      const pass = head.forward(context, stateOf(head), { training: true, previous });
      return { pass, input: pass.output, output: head.output, scale: this.#scaleOf(head, position) };
    });
    const covered = idsOfStep(this.ranking, this.batchAt(step).targets, {
      size,
      seed: this.config.training.seed,
      step,
    });
    const teacher = { input: teaching.output, output: this.#teacher.output };
    const results = context.ops.distil(teacher, students, { ...covered, temperature });
    for (const [index, { inputGradient }] of results.entries()) students[index]?.pass.backward(inputGradient).dispose();
    teaching.dispose();
    previous?.dispose();
    return results.map(({ losses }) => losses);
  }

  /** After a first draft there is no last state yet, and the drafter reads its own features. So do a `share` of rows. */
  #drafterInput(inputs: Inputs, drafter: Head, { step, firstSequence }: Position, share: number): Tensor {
    const { context } = inputs;
    const { ops, sequenceLength } = context;
    const state = inputs.stateOf(drafter);
    const [rows, hidden] = state.shape as [number, number];
    const previous = inputs.previous();
    if (share === 0) return ops.tensor(previous, state.shape);
    const own = consume(ops.tensor(previous, state.shape), (verified) => {
      const pass = drafter.forward(context, state, { training: false, previous: verified });
      const features = ops.read(pass.features);
      pass.dispose();
      return features;
    });
    const key = randomKey(this.config.training.seed, "own features");
    for (let row = 0; row < rows; row++) {
      if (row % this.#pieceLength === 0 || randomUniform(key, step, firstSequence * sequenceLength + row) >= share)
        continue;
      previous.set(own.subarray((row - 1) * hidden, row * hidden), row * hidden);
    }
    return ops.tensor(previous, state.shape);
  }

  /** Suits new heads to the states of the first training sequences. */
  fit(ops: Ops): void {
    const { heldOut, training } = this.examples;
    const { seqLength } = this.config.training;
    const count = Math.min(training, Math.ceil(FITTED_TOKENS / seqLength));
    const batch = this.storedBatch(Array.from({ length: count }, (_, at) => heldOut + at));
    const inputs = this.#inputs(ops, batch, batch.stored);
    fitHeads(ops, this.model, inputs.stateOf, seqLength);
    inputs.dispose();
  }

  /** Every head's scores over the whole vocabulary. */
  score(ops: Ops, batch: StoredBatch): HeadScores[] {
    const inputs = this.#inputs(ops, batch, batch.stored);
    const previous = ops.tensor(inputs.previous(), inputs.stateOf(this.#teacher).shape);
    const scores = this.model.heads.map((head) => ({
      layer: head.layer,
      ...head.score(inputs.context, inputs.stateOf(head), batch.targets, previous),
    }));
    previous.dispose();
    inputs.dispose();
    return scores;
  }
}
