import { EarlyExitModel } from "@offramp/early-exit";
import { readExitLayout } from "./exits-file.js";
import { foldersOf, type LocatedModel } from "./located-model.js";
import { readModelConfig } from "./model-config.js";
import { ModelFiles } from "./model-files.js";
import { checkHasWeights } from "./weight-files.js";

/** A model's shape and exits, from its config files alone. */
export async function declareModel(located: LocatedModel): Promise<EarlyExitModel> {
  const { base, exits } = foldersOf(located);
  const files = await ModelFiles.open(base);
  checkHasWeights(files);
  const config = await readModelConfig(files);
  return new EarlyExitModel(config, await readExitLayout(await ModelFiles.open(exits), config.layers));
}
