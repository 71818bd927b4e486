// The losses and the speed of training, in `pnpm bench against`.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { writeDemoCorpus } from "../../demo-corpus.js";
import type { Contender } from "../contender.js";
import { ENDLESS, WARM_UP_STEPS } from "../duels.js";
import {
  type Comparison,
  compareSpeeds,
  exitsOf,
  type Job,
  largestDifference,
  type Result,
  type Step,
  withSides,
} from "./sides.js";

const SECONDS_FOR_THE_SPEED = 50;

function resultOf(theirs: readonly Step[], ours: readonly Step[]): Result {
  const differenceOf = (numbers: (step: Step) => number[]): number =>
    largestDifference(theirs.flatMap(numbers), ours.flatMap(numbers));
  const difference = differenceOf(({ losses }) => Object.values(losses));
  const first = ours.findIndex(({ losses }, at) => JSON.stringify(losses) !== JSON.stringify(theirs[at]?.losses));
  const heads = Object.keys(ours[0]?.losses ?? {}).length;
  const norms = differenceOf(({ gradNorm }) => [gradNorm]);
  return {
    label: "training losses",
    largestDifference: difference,
    detail: `took ${ours.length} steps of ${heads} heads; the gradient norms differ by ${Number(norms.toPrecision(2))}`,
    failure: first >= 0 ? `they differ from step ${first + 1}` : heads < 2 ? "no exit was trained" : undefined,
  };
}

/** Fine-tunes the model with two new exits. The losses of every step are compared, those that are timed too. */
export async function compareTraining(comparison: Comparison, timed: boolean): Promise<void> {
  const { model, threads, results } = comparison;
  const scratch = await mkdtemp(join(tmpdir(), "offramp-bench-"));
  try {
    const { validation } = await writeDemoCorpus(scratch);
    const jobOf = (side: string): Job => ({
      kind: "train",
      settings: {
        ...{ model: model.folder, data: [validation], threads },
        ...{ out: join(scratch, side, "run"), cacheDir: join(scratch, side, "cache") },
        exits: { layers: exitsOf(model.layers) },
        training: { steps: ENDLESS, batchSize: 2, microBatchSize: 2, seqLength: 64 },
        // The default warm-up of so long a run would leave the weights all but unchanged.
        optimizer: { lr: 2e-5, warmupSteps: 1 },
        saving: { every: ENDLESS },
      },
    });
    await withSides(comparison, "training", jobOf, async (sides) => {
      const [theirs, ours]: [Step[], Step[]] = [[], []];
      const takeStep = async (side: Contender): Promise<number> => {
        const step = await side.ask<Step>("step");
        (side === sides[0] ? theirs : ours).push(step);
        return step.seconds;
      };
      for (const side of sides) for (let step = 0; step < WARM_UP_STEPS; step++) await takeStep(side);
      if (timed)
        await compareSpeeds(comparison, sides, { label: "training", seconds: SECONDS_FOR_THE_SPEED }, takeStep);
      results.push(resultOf(theirs, ours));
    });
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
