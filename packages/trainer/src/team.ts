// The ranks of a run, as its leader sees them. One process is a team of one, in the leader's own thread.
import { resolve } from "node:path";
import { type Crew, Followed, HungRankError, type RankContext, RankError, withCrew } from "@offramp/core-parallel";
import type { HeadScores, TokenBatch } from "@offramp/early-exit";
import { chooseBackend } from "@offramp/kernels";
import { type ParallelConfig, venueOf } from "./config/parallel.js";
import { scoreBatches } from "./evaluate.js";
import { type Hardware, Member, type Opening } from "./rank/member.js";
import { scoredTokensIn } from "./rank/micro-batches.js";
import type { StepOutcome } from "./rank/step.js";
import type { HeldOutBatch } from "./rank/trainee.js";
import type { ExitScore } from "./records/metrics.js";
import type { RunHooks, RunResult } from "./run.js";
import { RunLock } from "./run-lock.js";

/** Spelt so that it is the compiled file when this one runs from source too. */
const RANK_MAIN = new URL("../dist/rank/main.js", import.meta.url);

/** By default. A rank that threw or was killed is likely to fail again, and is restarted only when asked. */
const RESTARTS_AFTER_HANGS = 3;

export class Team {
  constructor(
    private readonly crew: Crew<Member>,
    /** Aborts at the caller's signal, or at one to the ranks' own processes. */
    readonly signal?: AbortSignal,
  ) {}

  async open(
    { backend, device, threads, precision = "fastest" }: Opening,
    onNotice: RunHooks["onNotice"],
  ): Promise<Hardware> {
    // Here, so that the kernels are compiled once.
    const chosen = await chooseBackend({ backend, device, onNotice });
    if (precision === "int16" && chosen !== "native")
      onNotice?.(`The ${chosen} backend has no int16 products, and computes them in fp32.`);
    return this.crew.call("open", { backend: chosen, device, threads, precision });
  }

  /** Builds the model on the ranks, for the time of `use`. */
  async withModel<Result>(job: Parameters<Member["start"]>[0], use: () => Promise<Result>): Promise<Result> {
    await this.crew.call("start", { ...job, checkpoint: job.checkpoint && resolve(job.checkpoint) });
    // If this fails too, the ranks are gone, and the first failure is the one to tell of.
    return use().finally(() => this.crew.call("finish").catch(() => {}));
  }

  /** `batchAt` gives all the sequences of a step. */
  async step(step: number, batchAt: (step: number) => TokenBatch, microBatchSize?: number): Promise<StepOutcome> {
    const start = performance.now();
    const since = (): number => (performance.now() - start) / 1000;
    const batch = batchAt(step);
    const data = since();
    const { record, timelines } = await this.crew.call("step", step, batch, microBatchSize);
    return { record: { ...record, seconds: since(), time: { ...record.time, data } }, timelines };
  }

  lossAt(step: number, batch: TokenBatch): Promise<number> {
    return this.crew.call("lossAt", step, batch);
  }

  score(batch: HeldOutBatch): Promise<HeadScores[]> {
    return this.crew.call("score", batch);
  }

  load(checkpoint: string): Promise<void> {
    return this.crew.call("load", resolve(checkpoint));
  }

  /** Scores one batch whose text's length is not known, so that only the losses have a meaning. */
  async probe(batch: HeldOutBatch): Promise<ExitScore[]> {
    const scores = await scoreBatches((one) => this.score(one), [batch], { bytes: 1 });
    return scoredTokensIn(batch) > 0 ? scores : scores.map((score) => ({ ...score, loss: 0 }));
  }

  /** Writes the tensors into a folder that every rank can reach. */
  save(folder: string, kind: "checkpoint" | "model"): Promise<void> {
    return this.crew.call("save", resolve(folder), kind);
  }

  /** Once there is nothing left for the ranks to do. */
  dismiss(): Promise<void> {
    return this.crew.dismiss();
  }
}

/** For work that needs no ranks. In a job that `mpirun` or `srun` started, the others get rank 0's result and their `rank`. */
export async function onLeader<Result extends { readonly rank?: number }>(
  settings: Parameters<typeof venueOf>[0],
  lead: () => Promise<Result>,
): Promise<Result> {
  const venue = venueOf(settings);
  if (venue.kind !== "joined") return lead();
  const result = await withCrew({ create: () => ({}), module: RANK_MAIN, venue }, lead);
  return result instanceof Followed ? { ...result.result, rank: result.rank } : result;
}

/**
 * Runs `lead` and, as often as the settings allow, runs it again with new ranks if one of them has failed. Only the
 * leader takes the lock.
 */
export async function withTeam(
  settings: Pick<Opening, "backend" | "device"> & { readonly parallel: ParallelConfig },
  { signal, onNotice }: RunHooks,
  lead: (team: Team, lock: RunLock) => Promise<RunResult>,
): Promise<RunResult> {
  const ofRanks = new AbortController();
  const stopping = AbortSignal.any([ofRanks.signal, ...(signal ? [signal] : [])]);
  const options = {
    onSignal: (): void => ofRanks.abort(),
    create: (context: RankContext): Member => new Member(context),
    module: RANK_MAIN,
    venue: venueOf(settings),
  };
  const lock = new RunLock({ signal, onNotice });
  try {
    for (let restart = 1; ; restart++) {
      try {
        const result = await withCrew(options, (crew) => lead(new Team(crew, stopping), lock));
        return result instanceof Followed ? { ...result.result, rank: result.rank } : result;
      } catch (error) {
        const { maxRestarts = error instanceof HungRankError ? RESTARTS_AFTER_HANGS : 0 } = settings.parallel;
        if (!(error instanceof RankError) || restart > maxRestarts || stopping.aborted) throw error;
        onNotice?.(`${error.message}\nRestart ${restart} of at most ${maxRestarts}.`);
      }
    }
  } finally {
    await lock.release();
  }
}
