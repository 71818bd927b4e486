import { readdir, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { InputError } from "@offramp/base";
import { foldersOf, type LocateOptions, locateModel, locateOptions, openTokenizer } from "@offramp/models";
import { bytesOf, generatorOptionsIn, loadGenerator, measureModel } from "@offramp/text-generation";
import type { Claim } from "./memory-plan.js";
import type { Kind, Model } from "./model.js";
import { decodingOf, type ModelSettings } from "./settings.js";

/** Loading it again would serve another model under the same name. */
export class ModelChanged extends InputError {}

/** The files that a model is read from. A log or a note beside them may change. */
const MODEL_FILE =
  /\.safetensors|^(config(_sentence_transformers)?|(generation|sentence_bert)_config|modules|offramp_labels|exits|tokenizer.*|.*_tokens(_map)?|vocab|merges|chat_template)\.\w+$/;

/** Changes when any of those is written, replaced, added or removed. */
async function stampOf(folders: readonly string[]): Promise<string> {
  const stamps: unknown[] = [];
  for (const folder of folders) {
    for (const name of (await readdir(folder).catch(() => [])).filter((one) => MODEL_FILE.test(one)).sort()) {
      const found = await stat(join(folder, name)).catch(() => undefined);
      stamps.push([name, found?.size, found?.mtimeMs, found?.ctimeMs]);
    }
  }
  return JSON.stringify(stamps);
}

export type Hooks = Pick<LocateOptions, "onNotice" | "onDownload">;

export interface PinnedModel {
  readonly settings: ModelSettings;
  readonly exits: string;
  readonly base: string;
  readonly stamp: string;
}

/** Finds the model's folders once, so that a run's newer checkpoint or a newer revision on the Hub is never taken for it. */
export async function pinModel(settings: ModelSettings, options: LocateOptions): Promise<PinnedModel> {
  const found = foldersOf(await locateModel(settings.model, { ...locateOptions.pick(settings), ...options }));
  const [exits, base] = await Promise.all([realpath(found.exits), realpath(found.base)]);
  return { settings, exits, base, stamp: await stampOf([exits, base]) };
}

/** What it would take of the server's memory. */
export async function claimOf(
  { settings, exits, base }: PinnedModel,
  hooks: Hooks & { signal: AbortSignal },
): Promise<Claim> {
  const footprint = await measureModel({ exits, base }, { ...generatorOptionsIn(settings), ...hooks });
  const { modelName, kvMemory, parallel } = settings;
  const isSpread = footprint.gpuFreeBytes !== undefined || parallel.hostfile !== undefined;
  return {
    ...{ ...footprint, name: modelName, parts: isSpread ? parallel.tensor * parallel.pipeline : 1 },
    kvMemory: kvMemory === undefined ? undefined : bytesOf(kvMemory),
  };
}

async function checkUnchanged({ exits, base, stamp }: PinnedModel): Promise<void> {
  if (stamp === (await stampOf([exits, base]))) return;
  throw new ModelChanged(
    `The model's files in ${[...new Set([exits, base])].join(" or ")} have changed since the server started, so it ` +
      "cannot load the same model. Start it again to serve them as they are now.",
  );
}

/** It loads the same model each time, or throws `ModelChanged`. */
export async function loadModel(pinned: PinnedModel, hooks: Hooks & { signal: AbortSignal }): Promise<Model<Kind>> {
  const [{ settings, exits, base }, { signal }] = [pinned, hooks];
  await checkUnchanged(pinned);
  const generator = await loadGenerator(exits, {
    ...generatorOptionsIn(settings),
    ...{ ...hooks, checkpoint: undefined, base: base === exits ? undefined : base },
    ...{ isolate: true, silenceSeconds: settings.limits.silenceSeconds },
  });
  try {
    // Defaults that no request could run with are the command line's fault.
    const decoding = await generator.check(decodingOf(settings));
    // Weights that are all finite can still overflow.
    await generator.generate(generator.fills === "masks" ? "[MASK]" : [0], { maxTokens: 1, mode: "full", signal });
    const tokenizer = await openTokenizer(base);
    await checkUnchanged(pinned);
    const ping = (): Promise<unknown> => generator.check({ mode: "full" });
    return { kind: "generator", engine: generator, generator, ping, tokenizer, decoding, isDamaged: false };
  } catch (error) {
    await generator.dispose();
    throw error;
  }
}
