import { InputError } from "@offramp/checkpoint";
import { type EarlyExitModel, PackedModel } from "@offramp/early-exit";
import type { DecodingOps, Ops } from "@offramp/kernels";
import { familyOf } from "./families/index.js";
import type { LocatedModel } from "./located-model.js";
import { ModelFiles } from "./model-files.js";
import { type LoadedModel, openFolder } from "./open-model.js";
import { withExitsAt, withOnlyExitsAt } from "./pick-exits.js";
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

/** Fills the parameters that the exits of `model` do not share with its backbone. They must have the folder's shape. */
export async function loadExitWeights(folder: string, ops: Ops, model: EarlyExitModel): Promise<void> {
  const weights = await StoredWeights.openExits(await ModelFiles.open(folder), model);
  try {
    for (const parameter of model.exitParameters) parameter.set(ops, await weights.read(parameter));
  } finally {
    await weights.close();
  }
}

/**
 * Reads a Hugging Face model, with or without our exits, into fp32 tensors. `exitLayers` picks among its exits or, if it
 * has none, puts its own head on those layers. Default: all that it has.
 */
export async function loadModel(located: LocatedModel, ops: Ops, exitLayers?: readonly number[]): Promise<LoadedModel> {
  const { model: stored, tokenizer, endTokens, weights } = await openFolder(located);
  let model = stored;
  try {
    if (exitLayers) model = withOnlyExitsAt(stored, exitLayers);
    await fill(ops, model, weights);
    return { model, tokenizer, endTokens };
  } catch (error) {
    model.dispose();
    throw error;
  } finally {
    await weights.close();
  }
}

/** As `loadModel`, for decoding. It rounds a few rows at a time, so that no fp32 copy exists. */
export async function loadPackedModel(
  located: LocatedModel,
  ops: DecodingOps,
  exitLayers?: readonly number[],
): Promise<LoadedModel<PackedModel>> {
  const { model, tokenizer, endTokens, weights } = await openFolder(located);
  try {
    const packed = await PackedModel.pack(ops, withExitsAt(model, exitLayers), weights, exitLayers);
    return { model: packed, tokenizer, endTokens };
  } finally {
    await weights.close();
  }
}
