import type { Checkpoint } from "@offramp/checkpoint";
import type { TrainRecord } from "@offramp/report";

const MARGIN = { overGuessing: 0.5, overStart: 1.5, overLowest: 3 } as const;
/** The lowest loss is a mean over this many steps. */
const WINDOW = 10;
/** A spike may last for this many steps, or this share of the run if that is more. */
const SPIKE = { steps: 20, share: 0.02 } as const;
/** A high loss may be the batch's doing, so it is confirmed on this many of the run's first batches. */
const CONFIRMING_BATCHES = 3;

/** The loss exploded, or stopped being finite. The checkpoints from before that are untouched. */
export class DivergenceError extends Error {
  override readonly name: string = "DivergenceError";
  readonly code: string = "ERR_OFFRAMP_RUN";

  constructor(what: string, step: number, lastGood: Checkpoint | undefined, remedy: string = "a lower `optimizer.lr`") {
    const kept = lastGood ? `The last good checkpoint is ${lastGood.path}.` : "No checkpoint had been saved yet.";
    super(
      `Training diverged: ${what} at step ${step}. ${kept} Try ${remedy}${lastGood ? ", with another `out`" : ""}.`,
    );
  }
}

/** Follows the training loss. It is a function of the records alone, so a resumed run is judged as an unbroken one. */
export class LossHistory {
  #first: TrainRecord | undefined;
  #lowest: number = Number.POSITIVE_INFINITY;
  readonly #recent: number[] = [];
  /** How many of the latest steps were above the ceiling. */
  #stepsAbove: number = 0;
  /** In fp16, steps whose gradient overflowed, so that they changed nothing. */
  skippedSteps: number = 0;

  constructor(
    private readonly vocabSize: number,
    private readonly totalSteps: number,
  ) {}

  /** Sound weights have a loss below this. */
  get #ceiling(): number {
    const start = this.#first?.loss ?? Number.POSITIVE_INFINITY;
    return Math.min(
      Math.max(start, Math.log(this.vocabSize)) + MARGIN.overGuessing,
      start + MARGIN.overStart,
      this.#lowest + MARGIN.overLowest,
    );
  }

  add(record: TrainRecord): void {
    this.#first ??= record;
    this.skippedSteps += Number(record.skipped ?? false);
    this.#stepsAbove = record.loss > this.#ceiling ? this.#stepsAbove + 1 : 0;
    if (this.#recent.push(record.loss) > WINDOW) this.#recent.shift();
    if (this.#recent.length === WINDOW)
      this.#lowest = Math.min(this.#lowest, this.#recent.reduce((sum, loss) => sum + loss) / WINDOW);
  }

  /** Whether the loss has just been high for longer than a spike lasts. */
  get hasStayedHigh(): boolean {
    const longestSpike = Math.max(SPIKE.steps, Math.ceil(SPIKE.share * this.totalSteps));
    return this.#stepsAbove > 0 && this.#stepsAbove % longestSpike === 0;
  }

  /**
   * Says what is wrong with the current weights, if anything. `sampleLoss` is theirs on any small sample. Only if that
   * or the last step's is high does it ask `lossAt` for their loss on an earlier step's batch.
   */
  async problem(sampleLoss: number, lossAt: (step: number) => Promise<number>): Promise<string | undefined> {
    const ceiling = this.#ceiling;
    if (!this.#first || (this.#stepsAbove === 0 && sampleLoss <= ceiling)) return undefined;
    const { step: first, loss: start } = this.#first;
    let least = Number.POSITIVE_INFINITY;
    for (let step = first; step < first + CONFIRMING_BATCHES && step <= this.totalSteps; step++) {
      least = Math.min(least, await lossAt(step));
      if (least <= ceiling) return undefined;
    }
    return `the loss has risen from ${Math.min(start, this.#lowest).toFixed(2)} to ${Number(least.toPrecision(4))}`;
  }
}
