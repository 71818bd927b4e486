import { PackedTransformer, type Packer } from "@offramp/transformer";
import type { Head } from "./head.js";
import type { EarlyExitModel } from "./model.js";
import { PackedHead } from "./packed-head.js";
import { parametersOfStage, type Stage } from "./stage.js";

export interface PackedStage {
  readonly backbone: PackedTransformer;
  /** In the order of the stage's. */
  readonly heads: readonly PackedHead[];
}

/** `allHeads` are those of every stage. */
export async function packStage(
  packer: Packer,
  model: EarlyExitModel,
  allHeads: readonly Head[],
  stage: Stage,
): Promise<PackedStage> {
  const { vocabulary } = model.layout;
  const full = allHeads.at(-1) as Head;
  const gainOf = async ({ norm }: Head): Promise<Float32Array | undefined> => norm && packer.vector(norm.gain);
  // A matrix that several heads share is rounded to suit one of their norms, and the same one on every stage.
  if (parametersOfStage(model.backbone, stage).has(full.output))
    await packer.vocabulary(full.output, await gainOf(full));
  const backbone = await PackedTransformer.pack(packer, model.backbone, stage);
  const heads: PackedHead[] = [];
  for (const head of stage.heads) {
    const reduced = head === full ? undefined : vocabulary;
    const firstReader = allHeads.find(({ output }) => output === head.output) as Head;
    if (reduced) await packer.someRows(head.output, reduced, await gainOf(firstReader));
    heads.push(await PackedHead.pack(packer, head, reduced));
  }
  return { backbone, heads };
}
