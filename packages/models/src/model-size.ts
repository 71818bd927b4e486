import { EarlyExitModel, PackedModel, type PackingOptions, PooledModel } from "@offramp/early-exit";
import type { Backend, WeightType } from "@offramp/kernels";
import { kindOf, type ModelKind, readEncoderConfig } from "./encoder-config.js";
import { readExitLayout } from "./exits-file.js";
import { foldersOf, type LocatedModel } from "./located-model.js";
import { readModelConfig } from "./model-config.js";
import { ModelFiles } from "./model-files.js";
import { checkHasWeights } from "./weight-files.js";

/** What a model of any kind would take once loaded, from its config files alone. `kind` replaces the one that they say. */
export async function sizeOfModel(
  located: LocatedModel,
  ops: Backend,
  { kind, ...options }: PackingOptions & { readonly kind?: ModelKind | undefined },
): Promise<ReturnType<typeof PackedModel.sizeOf> & { contextLength: number }> {
  const { base, exits } = foldersOf(located);
  const files = await ModelFiles.open(base);
  checkHasWeights(files);
  if ((kind ?? (await kindOf(located))) === "generator") {
    const config = await readModelConfig(files);
    const model = new EarlyExitModel(config, await readExitLayout(await ModelFiles.open(exits), config.layers));
    return { ...PackedModel.sizeOf(ops, model, options), contextLength: config.maxPositions };
  }
  const { config, head, contextLength } = await readEncoderConfig(files);
  const weightType = options.weightType ?? (ops.weightTypes[0] as WeightType);
  const { weightBytes } = new PooledModel(ops, config, head, weightType);
  return { weightType, weightBytes, cacheBlockBytes: { full: 0, windowed: 0 }, contextLength };
}
