import { join } from "node:path";
import { InputError, refuseIf } from "@offramp/base";
import { PooledModel, type Pooling, type PromptExits, pooledLayersOf } from "@offramp/early-exit";
import type { Backend, WeightType } from "@offramp/kernels";
import type { Tokenizer } from "@offramp/tokenizer";
import { keptRounding, type Parameter, parametersOf, type TransformerConfig } from "@offramp/transformer";
import { hashBackbone } from "./base-hash.js";
import { type EncoderConfig, readEncoderConfig } from "./encoder-config.js";
import { completed } from "./locate-base.js";
import { foldersOf, type LocatedModel } from "./located-model.js";
import { ModelFiles } from "./model-files.js";
import { readTokenizer } from "./open-model.js";
import { promptExitsOn } from "./prompt-exits-file.js";
import { StoredWeights } from "./stored-weights.js";
import { type CacheOptions, withWeightCache } from "./weight-cache/cache.js";
import { checkHasWeights, openTensorFile, openWeightFiles, WEIGHTS_FILE } from "./weight-files.js";

export interface LoadedEncoder extends Omit<EncoderConfig, "family" | "config" | "firstPosition" | "head"> {
  readonly model: PooledModel;
  /** As `PackedModel`'s. */
  readonly weightType: string;
  readonly tokenizer: Tokenizer;
  readonly pooling: readonly Pooling[];
  readonly promptExits?: PromptExits | undefined;
}

/** Changing it changes every rounded model's results, slightly. */
const SAMPLE = "Why was the train late? It rained, and 25 people from the city had to wait for an hour.";
const DENSE_NAMING = { prefix: "", modules: { "dense.N": { names: ["linear"] } } };

interface EncoderOptions extends CacheOptions {
  readonly weightType?: WeightType | undefined;
  /** Replaces an embedder's own. */
  readonly pooling?: Pooling | undefined;
}

/** A model with no values yet. */
interface Plan extends Omit<LoadedEncoder, "tokenizer"> {
  /** Its GGUF file, if they are to stay as that has them. */
  readonly asStored: ModelFiles["gguf"];
  openWeights(): Promise<StoredWeights>;
}

type Layers = Pick<PooledModel, "backbone" | "dense">;

const parametersIn = ({ backbone, dense }: Layers): Parameter[] => parametersOf(backbone.parameters, ...dense);

/** It covers the head too, whose answers exits learn. */
const hashOf = (config: TransformerConfig, layers: Layers, weights: StoredWeights): Promise<string> =>
  hashBackbone({ config, backbone: { parameters: parametersIn(layers) } }, weights);

function openEncoderWeights(
  files: ModelFiles,
  { family, head }: Pick<EncoderConfig, "family" | "head">,
  layers: Layers,
): Promise<StoredWeights> {
  const apart = head.dense.flatMap(({ folder }, at) => (folder ? { folder, own: parametersOf(layers.dense[at]) } : []));
  return StoredWeights.openNamed([
    {
      open: () => openWeightFiles(files),
      parameters: parametersIn(layers).filter((parameter) => !apart.some(({ own }) => own.includes(parameter))),
      naming: {
        ...family,
        buffers: new RegExp(String.raw`${family.buffers.source}|(^|\.)lm_head\.weight$|^output\.weight$`),
      },
    },
    ...apart.map(({ folder, own }) => ({
      open: () => openTensorFile(files, join(folder, WEIGHTS_FILE)),
      parameters: own,
      naming: DENSE_NAMING,
    })),
  ]);
}

async function encoderFilesOf(located: LocatedModel): Promise<ModelFiles> {
  const { base, adapter } = foldersOf(await completed(located));
  refuseIf(
    adapter,
    `${adapter} is an adapter, which an embedder, a reranker or a classifier cannot take. Merge it first, with export or PEFT's merge_and_unload().`,
  );
  const files = await ModelFiles.open(base);
  checkHasWeights(files);
  return files;
}

/** The settings of a classifier or a reranker, and the hash by which exits know it. */
export async function describeEncoder(located: LocatedModel): Promise<EncoderConfig & { readonly hash: string }> {
  const files = await encoderFilesOf(located);
  const settings = await readEncoderConfig(files);
  const layers = pooledLayersOf(settings.config, settings.head);
  const weights = await openEncoderWeights(files, settings, layers);
  return { ...settings, hash: await hashOf(settings.config, layers, weights).finally(() => weights.close()) };
}

async function planEncoder(files: ModelFiles, ops: Backend, options: EncoderOptions): Promise<Plan> {
  const { family, config, firstPosition, head, ...rules } = await readEncoderConfig(files);
  if (options.pooling && head.dense.length > 0)
    throw new InputError("This model has dense layers that were trained on its own pooling. Leave out `pooling`.");
  const pooling = options.pooling ? [options.pooling] : head.pooling;
  const asStored = keptRounding(ops, files.gguf, options.weightType);
  const rounding = asStored ? "fp32" : (options.weightType ?? (ops.weightTypes[0] as WeightType));
  const model = new PooledModel(ops, config, { ...head, pooling }, rounding, firstPosition);

  const openWeights = (): Promise<StoredWeights> => openEncoderWeights(files, { family, head }, model);
  return { ...rules, model, pooling, weightType: asStored?.weightType ?? rounding, asStored, openWeights };
}

export async function sizeOfEncoder(
  files: ModelFiles,
  ops: Backend,
  options: EncoderOptions,
): Promise<{ weightType: string; weightBytes: number; contextLength: number }> {
  const { model, weightType, contextLength, asStored, openWeights } = await planEncoder(files, ops, options);
  const weights = asStored && (await openWeights());
  return {
    weightType,
    contextLength,
    weightBytes: await model.weightBytes(weights?.rounded).finally(() => weights?.close()),
  };
}

/** Reads an embedder, a reranker or a classifier, with its weights rounded. */
export async function loadEncoderModel(
  located: LocatedModel,
  ops: Backend,
  options: EncoderOptions = {},
): Promise<LoadedEncoder> {
  const files = await encoderFilesOf(located);
  const { asStored, openWeights, ...encoder } = await planEncoder(files, ops, options);
  const { model, contextLength } = encoder;
  const { tokenizer } = await readTokenizer(files, model.config.vocabSize);
  const weights = await openWeights();
  try {
    const { config } = model;
    const host = { config, labels: encoder.labels, hash: () => hashOf(config, model, weights) };
    // A language model that serves as an embedder has no use for its exits.
    const promptExits =
      encoder.labels.length > 0
        ? await promptExitsOn(host, await ModelFiles.open(foldersOf(located).exits), files)
        : undefined;
    const sample = tokenizer.encode(SAMPLE).slice(0, contextLength);
    await withWeightCache(weights, ops, options, (source) => model.load(source, sample, asStored && source.rounded));
    return { ...encoder, tokenizer, promptExits };
  } catch (error) {
    model.dispose();
    throw error;
  } finally {
    await weights.close();
  }
}
