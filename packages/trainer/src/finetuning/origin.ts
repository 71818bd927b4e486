import type { ExitLayout } from "@offramp/early-exit";
import { type LocatedModel, openModel } from "@offramp/models";
import { fillWeights } from "../rank/load.js";
import { originalOf } from "../tuning/initialise.js";

/** The model that fine-tuning starts from. */
export interface Origin {
  readonly located: LocatedModel;
  /** What is kept of its exits' layout, beyond what the settings say. */
  readonly drafting: Pick<ExitLayout, "drafter" | "vocabulary">;
}

/** An exit that the model did not have starts as a copy of the layers that it stands in for. */
export async function fillFromOrigin(
  learner: Parameters<typeof fillWeights>[0],
  { located }: Origin,
  seed: number,
): Promise<void> {
  const { model: stored, weights } = await openModel(located);
  const names = new Set(stored.parameters.map(({ name }) => name));
  await fillWeights(learner, (whole, target, firstRow) => {
    const source = names.has(whole.name) ? whole : originalOf(learner.model, whole)?.whole;
    return source ? weights.readRows(source, target, firstRow) : whole.initialRows(seed, target, firstRow);
  }).finally(() => weights.close());
}
