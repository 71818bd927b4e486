import { openBackend } from "@offramp/kernels";
import { loadPackedModel } from "@offramp/models";
import { Engine } from "../engine.js";
import type { Loading } from "./messages.js";

/** Loads the whole model on this thread. */
export async function openAlone(
  { folder, backend: { weightType, ...backend }, exits, settings, cacheDir }: Loading,
  onNotice: (notice: string) => void,
): Promise<Engine> {
  const ops = await openBackend({ ...backend, weightType, onNotice });
  return new Engine(
    await loadPackedModel(folder, ops, { weightType, kvType: settings.kvType, exits, cacheDir }),
    settings,
  );
}
