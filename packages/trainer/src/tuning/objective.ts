import { shuffledSample } from "@offramp/data";
import { type EarlyExitModel, type Head, type HeadScores, previousRows, type TokenBatch } from "@offramp/early-exit";
import { type Ops, randomKey, randomUniform, type Tensor } from "@offramp/kernels";
import { consume, PassContext } from "@offramp/transformer";
import type { Examples } from "./examples.js";
import { fitHeads } from "./fit.js";
import { statesAt } from "./frozen-backbone.js";
import type { TuningConfig } from "./resolve.js";
import type { DistillationConfig } from "./settings.js";
import { batchOf } from "./state-file.js";
import { idsOfStep } from "./vocabulary.js";

const FITTED_TOKENS = 2048;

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

const isDrafter = (head: Head): boolean => head.entry?.kind === "drafter";

/** The weighted sum of the exits' losses. Gradients stop at the states that they read. */
export class TuningObjective {
  readonly #students: readonly Head[];
  readonly #teacher: Head;

  constructor(
    private readonly model: EarlyExitModel,
    private readonly config: TuningConfig,
    private readonly examples: Examples,
    /** Every id, the most frequent first. */
    private readonly ranking: Int32Array,
  ) {
    this.#students = model.heads.slice(0, -1);
    this.#teacher = model.heads.at(-1) as Head;
  }

  #sequencesAt(step: number): number[] {
    const { batchSize, seed } = this.config.training;
    return Array.from({ length: batchSize }, (_, at) =>
      shuffledSample((step - 1) * batchSize + at, this.examples.training, seed),
    );
  }

  batchAt(step: number): TokenBatch {
    return batchOf(this.#sequencesAt(step).map((index) => this.examples.tokens(index)));
  }

  /** `stored` is where the batch's sequences are in the state file. Without it, the backbone runs as far as need be. */
  #inputs(ops: Ops, { inputs, sequenceLength }: TokenBatch, stored: readonly number[] | undefined): Inputs {
    const { backbone, config } = this.model;
    const { file } = this.examples;
    const context = new PassContext(ops, config, { sequenceLength });
    const live = this.#students.map(({ depth }) => depth).filter((depth) => !stored || depth === 0);
    const states = statesAt(context, backbone, inputs, live);
    const stateOf = ({ depth }: Head): Tensor => {
      const state = states.get(depth) ?? ops.tensor(file.states(stored ?? [], depth), [inputs.length, config.hidden]);
      states.set(depth, state);
      return state;
    };
    return {
      context,
      stateOf,
      previous: () => previousRows(ops.read(stateOf(this.#teacher)), config.hidden, sequenceLength),
      dispose: () => {
        for (const part of [...states.values(), context]) part.dispose();
      },
    };
  }

  /** As `Objective.forward`: gets the states, and returns the step that runs the heads and adds to their gradients. */
  forward(ops: Ops, batch: TokenBatch, position: Position): () => Map<number, Tensor> {
    const { distillation } = this.config;
    const { step, firstSequence } = position;
    const sequences = this.#sequencesAt(step).slice(
      firstSequence,
      firstSequence + batch.inputs.length / batch.sequenceLength,
    );
    const inputs = this.#inputs(ops, batch, distillation && sequences.map((index) => this.examples.heldOut + index));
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
    const ids = idsOfStep(this.ranking, this.batchAt(step).targets, { size, seed: this.config.training.seed, step });
    const teacher = { input: teaching.output, output: this.#teacher.output };
    const results = context.ops.distil(teacher, students, { ids, temperature });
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
      if (row % sequenceLength === 0 || randomUniform(key, step, firstSequence * sequenceLength + row) >= share)
        continue;
      previous.set(own.subarray((row - 1) * hidden, row * hidden), row * hidden);
    }
    return ops.tensor(previous, state.shape);
  }

  /** Suits new heads to the states of the first training sequences. */
  fit(ops: Ops): void {
    const { file, heldOut, training } = this.examples;
    const { seqLength } = this.config.training;
    const stored = Array.from(
      { length: Math.min(training, Math.ceil(FITTED_TOKENS / seqLength)) },
      (_, at) => heldOut + at,
    );
    const inputs = this.#inputs(ops, batchOf(stored.map((index) => file.tokens(index))), stored);
    fitHeads(ops, this.model, inputs.stateOf, seqLength);
    inputs.dispose();
  }

  /** Every head's scores over the whole vocabulary, on a batch that is at `stored` in the state file. */
  score(ops: Ops, batch: TokenBatch, stored: readonly number[]): HeadScores[] {
    const inputs = this.#inputs(ops, batch, stored);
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
