// Tuned exits need their base model for good, and a fine-tuning run needs its own to resume. When that base belongs to
// another run, these functions see that it outlasts that run's further training.

import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { isInputError } from "@offramp/base";
import {
  foldersOf,
  hashOfAdapter,
  identifyBase,
  isAdapter,
  keepWeights,
  keptCopyOf,
  type LocatedModel,
  type LocateOptions,
  locateModel,
  locateOptions,
} from "@offramp/models";
import { z } from "zod";
import type { RunHooks } from "../hooks.js";
import { readRunFile } from "./run-file.js";

export type BaseSource = { readonly model: string } & Pick<LocateOptions, "checkpoint" | "base" | "cacheDir">;

const storedSource = z.object({ model: z.string(), checkpoint: z.unknown().optional() });

/** Undefined for a folder that holds only exits, or is damaged. */
async function hashOf(folder: string): Promise<string | undefined> {
  if (!existsSync(join(folder, "config.json")) && !isAdapter(folder)) return undefined;
  const hashing = isAdapter(folder) ? hashOfAdapter(folder) : identifyBase(folder, folder).then(({ hash }) => hash);
  return hashing.catch((error: unknown) => (isInputError(error) ? undefined : Promise.reject(error)));
}

/** Keeps the weights in `folder` of `run`, unless its `replacement` has the same. Gives their lasting path. */
export async function keepModel(run: string, folder: string, replacement?: string): Promise<string | undefined> {
  const hash = await hashOf(folder);
  if (!hash || (replacement && hash === (await hashOf(replacement)))) return undefined;
  return keepWeights(run, folder, hash);
}

/** The kept weights that the run in `folder` began on, if `source` is what it was given then. */
async function keptBaseOf(folder: string, command: string, source: BaseSource): Promise<string | undefined> {
  // The plan reads this file again once it has the lock, and reports what is wrong with it.
  const { baseHash, config } = (await readRunFile(folder, command, storedSource).catch(() => undefined)) ?? {};
  if (!baseHash || !config) return undefined;
  const [before, now] = [config, source].map(
    ({ model, checkpoint = "last" }) => `${basename(resolve(model))} ${checkpoint}`,
  );
  return before === now ? keptCopyOf(source.model, baseHash) : undefined;
}

/** As `locateModel`, for the model that the run in `folder` starts from. A dry run writes nothing but a download. */
export async function locateRunBase(
  source: BaseSource,
  { folder, command, isDryRun }: { readonly folder: string; readonly command: string; readonly isDryRun: boolean },
  { signal, onDownload, onNotice }: RunHooks,
): Promise<LocatedModel> {
  const kept = await keptBaseOf(folder, command, source);
  const options = { ...locateOptions.pick(source), signal, onDownload, onNotice };
  if (kept) {
    onNotice?.(`This run stays on the weights that it began on, in ${kept}. For newer ones, choose another \`out\`.`);
    return isAdapter(kept) ? locateModel(kept, { ...options, checkpoint: undefined }) : kept;
  }
  const located = await locateModel(source.model, options);
  const { exits: own, base, adapter } = foldersOf(located);
  if (own !== (adapter ?? base) || isDryRun) return located;
  const parent = dirname(resolve(own));
  if (basename(parent) !== "checkpoints" || !existsSync(join(dirname(parent), "run.json"))) return located;
  const lasting = await keepModel(dirname(parent), own).catch((error: Error) => {
    onNotice?.(`This run will need ${own}, which further training may delete. It cannot be kept: ${error.message}`);
  });
  if (!lasting) return located;
  return adapter ? { exits: lasting, adapter: lasting, base } : lasting;
}
