import { join } from "node:path";
import { InputError } from "@offramp/base";
import { PooledModel, type Pooling } from "@offramp/early-exit";
import type { Backend, WeightType } from "@offramp/kernels";
import type { Tokenizer } from "@offramp/tokenizer";
import { parametersOf } from "@offramp/transformer";
import { type EncoderConfig, readEncoderConfig } from "./encoder-config.js";
import { foldersOf, type LocatedModel } from "./located-model.js";
import { ModelFiles } from "./model-files.js";
import { readTokenizer } from "./open-model.js";
import { StoredWeights } from "./stored-weights.js";
import { checkHasWeights, openTensorFile, openWeightFiles, WEIGHTS_FILE } from "./weight-files.js";

export interface LoadedEncoder extends Omit<EncoderConfig, "family" | "config" | "firstPosition" | "head"> {
  readonly model: PooledModel;
  readonly tokenizer: Tokenizer;
  readonly pooling: readonly Pooling[];
}

/** Changing it changes every rounded model's results, slightly. */
const SAMPLE = "Why was the train late? It rained, and 25 people from the city had to wait for an hour.";
const DENSE_NAMING = { prefix: "", modules: { "dense.N": { names: ["linear"] } } };

/** Reads an embedder, a reranker or a classifier, with its weights rounded. `pooling` replaces an embedder's own. */
export async function loadEncoderModel(
  located: LocatedModel,
  ops: Backend,
  options: { readonly weightType?: WeightType | undefined; readonly pooling?: Pooling | undefined } = {},
): Promise<LoadedEncoder> {
  const files = await ModelFiles.open(foldersOf(located).base);
  checkHasWeights(files);
  const { family, config, firstPosition, head, ...rules } = await readEncoderConfig(files);
  if (options.pooling && head.dense.length > 0)
    throw new InputError("This model has dense layers that were trained on its own pooling. Leave out `pooling`.");
  const pooling = options.pooling ? [options.pooling] : head.pooling;
  const { tokenizer } = await readTokenizer(files, config.vocabSize);
  const weightType = options.weightType ?? (ops.weightTypes[0] as WeightType);
  const model = new PooledModel(ops, config, { ...head, pooling }, weightType, firstPosition);

  const apart = head.dense.flatMap(({ folder }, at) => (folder ? { folder, own: parametersOf(model.dense[at]) } : []));
  const weights = await StoredWeights.openNamed([
    {
      open: () => openWeightFiles(files),
      parameters: model.parameters.filter((parameter) => !apart.some(({ own }) => own.includes(parameter))),
      naming: { ...family, buffers: new RegExp(String.raw`${family.buffers.source}|(^|\.)lm_head\.weight$`) },
    },
    ...apart.map(({ folder, own }) => ({
      open: () => openTensorFile(files, join(folder, WEIGHTS_FILE)),
      parameters: own,
      naming: DENSE_NAMING,
    })),
  ]);
  try {
    await model.load(weights, tokenizer.encode(SAMPLE).slice(0, rules.contextLength));
    return { ...rules, model, tokenizer, pooling };
  } catch (error) {
    model.dispose();
    throw error;
  } finally {
    await weights.close();
  }
}
