import { InputError } from "@offramp/checkpoint";
import { type EarlyExitModel, PackedModel } from "@offramp/early-exit";
import type { DecodingOps, Ops } from "@offramp/kernels";
import { familyOf } from "./families/index.js";
import { ModelFiles } from "./model-files.js";
import { type LoadedModel, openFolder } from "./open-model.js";
import { StoredWeights } from "./stored-weights.js";

async function fill(ops: Ops, model: EarlyExitModel, weights: StoredWeights): Promise<void> {
  for (const parameter of model.parameters) parameter.set(ops, await weights.read(parameter));
}

/** Fills `model`, which must have the folder's shape. */
export async function loadWeights(folder: string, ops: Ops, model: EarlyExitModel): Promise<void> {
  const weights = await StoredWeights.open(await ModelFiles.open(folder), familyOf(model.config), model);
  try {
    if (model.config.tiedEmbeddings && (await weights.hasOwnOutput())) {
      throw new InputError(`The model in ${folder} has its own output matrix. Load it into one that is not tied.`);
    }
    await fill(ops, model, weights);
  } finally {
    await weights.close();
  }
}

/** Reads a model folder into fp32 tensors: a Hugging Face one, with or without our exits. */
export async function loadModel(folder: string, ops: Ops): Promise<LoadedModel> {
  const { model, tokenizer, endTokens, weights } = await openFolder(folder);
  try {
    await fill(ops, model, weights);
    return { model, tokenizer, endTokens };
  } catch (error) {
    model.dispose();
    throw error;
  } finally {
    await weights.close();
  }
}

/**
 * Reads a model folder for decoding, rounding it a few rows at a time, so that no fp32 copy exists. `exitLayers` picks
 * the exits to load. Default: all.
 */
export async function loadPackedModel(
  folder: string,
  ops: DecodingOps,
  exitLayers?: readonly number[],
): Promise<LoadedModel<PackedModel>> {
  const { model, tokenizer, endTokens, weights } = await openFolder(folder);
  try {
    return { model: await PackedModel.pack(ops, model, weights, exitLayers), tokenizer, endTokens };
  } finally {
    await weights.close();
  }
}
