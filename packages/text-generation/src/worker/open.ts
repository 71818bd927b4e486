import { PackedModel } from "@offramp/early-exit";
import { backendOptions, openBackend, openDecoding } from "@offramp/kernels";
import { loadModel, openModel } from "@offramp/models";
import { Engine } from "../engine.js";
import { MaskFiller } from "../mask-filler.js";
import type { Loading } from "./messages.js";
import type { Runner } from "./service.js";

/** Loads the whole model on this thread. */
export async function openAlone(
  { folder, backend, exits, settings }: Loading,
  onNotice: (notice: string) => void,
): Promise<Runner> {
  const ops = await openDecoding({ ...backend, onNotice });
  const { model, weights, ...text } = await openModel(folder, exits);
  try {
    if (model.config.fills !== "masks" || (backend.weightType ?? "fp32") !== "fp32")
      return new Engine({ ...text, model: await PackedModel.pack(ops, model, weights, exits) }, settings);
  } finally {
    await weights.close();
  }
  const layers = await openBackend({ ...backendOptions.pick(backend), backend: ops.name });
  return new MaskFiller(layers, ops, await loadModel(folder, layers, exits));
}
