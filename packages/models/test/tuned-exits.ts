import { EarlyExitModel } from "@offramp/early-exit";
import { scratchFolder } from "../../checkpoint/test/scratch.js";
import { identifyBase, openFrozen, saveExits } from "../src/index.js";
import { ops } from "./helpers.js";

export const TUNED_LAYOUT = {
  ...{ layers: [1, 2], head: "lens", tied: true, norm: true },
  drafter: { layer: 0, attention: true, ffn: 8 },
};

/** A folder of new exits for the model in `base`. */
export async function tunedExits(base, changes = {}) {
  const frozen = await openFrozen(base);
  await frozen.close();
  const model = new EarlyExitModel(frozen.config, { ...TUNED_LAYOUT, ...changes });
  for (const parameter of model.exitParameters) parameter.initialise(ops, 1);
  const folder = scratchFolder();
  await saveExits(folder, ops, model, await identifyBase(base, base));
  return { folder, model };
}
