import { InputError, threadsOfRank } from "@offramp/base";
import { Mesh, type RankContext } from "@offramp/core-parallel";
import type { HeadScores, TokenBatch } from "@offramp/early-exit";
import { type Backend, type BackendOptions, backendOptions, openBackend } from "@offramp/kernels";
import { startTuning, type TuningJob } from "../tuning/trainee.js";
import { loadCheckpoint } from "./load.js";
import { type PretrainingJob, startPretraining } from "./pretraining.js";
import { saveTensors } from "./save.js";
import { scoreBatch } from "./score.js";
import { lossOfStep, type StepOutcome, trainStep } from "./step.js";
import { disposeTrainee, type HeldOutBatch, type Trainee } from "./trainee.js";

/** What rank 0 runs on. */
export interface Hardware extends Pick<Backend, "name" | "device" | "precision" | "onHost"> {
  /** The ranks that share its CPUs, and so its memory. */
}

export type Opening = Pick<BackendOptions, "backend" | "device" | "threads" | "precision">;

/** What every rank of a run can be told to do. It holds a part of the model, and knows nothing of the run's course. */
export class Member {
  #ops: Backend | undefined;
  #trainee: (Trainee & { close?(): void }) | undefined;

  constructor(private readonly context: RankContext) {}

  async open(opening: Opening): Promise<Hardware> {
    const { world, localRank, ranksOnCpus } = this.context;
    const options = {
      ...backendOptions.pick(opening),
      localRank,
      threads: opening.threads ?? threadsOfRank(ranksOnCpus),
    };
    if (opening.precision === "fastest") {
      // Rank 0's CPU decides, since hosts may differ.
      if (world.rank === 0) this.#ops = await openBackend(options);
      options.precision = world.broadcastValue(this.#ops?.precision);
    }
    this.#ops ??= await openBackend(options);
    const { name, device, precision, onHost } = this.#ops;
    if (world.gatherValues(onHost).includes(false) && onHost) {
      throw new InputError(
        "There is no GPU for this rank, though others have one. Start at most one rank for each GPU.",
      );
    }
    return { name, device, precision, onHost };
  }

  async start(job: PretrainingJob | TuningJob): Promise<void> {
    const [ops, mesh] = [this.#ops as Backend, new Mesh(this.context.world, job.config.parallel)];
    this.#trainee = await ("base" in job ? startTuning(ops, mesh, job) : startPretraining(ops, mesh, job));
  }

  step(step: number, batch: TokenBatch, microBatchSize?: number): Promise<StepOutcome> {
    return trainStep({ ...(this.#trainee as Trainee), ...(microBatchSize && { microBatchSize }) }, step, batch);
  }

  lossAt(step: number, batch: TokenBatch): Promise<number> {
    return lossOfStep(this.#trainee as Trainee, step, batch);
  }

  load(checkpoint: string): Promise<void> {
    return loadCheckpoint(this.#trainee as Trainee, checkpoint);
  }

  score(batch: HeldOutBatch): HeadScores[] {
    return scoreBatch(this.#trainee as Trainee, batch);
  }

  save(folder: string, kind: "checkpoint" | "model"): Promise<void> {
    return saveTensors(this.#trainee as Trainee, folder, kind);
  }

  /** Frees what `start` made. */
  finish(): void {
    if (this.#trainee) disposeTrainee(this.#trainee);
    this.#trainee?.close?.();
    this.#trainee = undefined;
  }
}
