// Further training replaces a run's model and deletes its old checkpoints. Weights that other runs may have started
// from stay in the run's `kept/` folder, under their hash.
import { existsSync, realpathSync } from "node:fs";
import { copyFile, link, mkdir, readdir } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { InputError, writeFolderAtomically } from "@offramp/base";
import { isAdapter } from "./adapter-names.js";

const KEPT_FOLDER = "kept";
const RUN_FOLDERS = ["model", "checkpoints", "tensorboard", KEPT_FOLDER];

/** What a checkpoint has beyond a model. */
const TRAINING_STATE = /^(optimizer.*\.safetensors|loss-scale\.json|manifest\.json)$/;

const placeIn = (run: string, hash: string): string => join(run, KEPT_FOLDER, hash.replace(/\W/g, "").slice(0, 16));

/** Refuses a place for new files that is inside a folder which a run replaces or prunes. */
export function checkIsOutsideRuns(out: string): void {
  for (let path = resolve(out); dirname(path) !== path; path = dirname(path)) {
    if (existsSync(path)) path = realpathSync.native(path);
    if (RUN_FOLDERS.includes(basename(path)) && existsSync(join(dirname(path), "run.json")))
      throw new InputError(`${path} belongs to the run in ${dirname(path)}. Choose an \`out\` outside it.`);
  }
}

/** The kept weights with that hash, if `source` is a run that has them, or the model or a checkpoint of one. */
export function keptCopyOf(source: string, hash: string): string | undefined {
  return [resolve(source), ...(existsSync(source) ? [realpathSync(source)] : [])]
    .flatMap((path) => [path, dirname(path), dirname(dirname(path))])
    .map((run) => placeIn(run, hash))
    .find((path) => existsSync(join(path, "config.json")) || isAdapter(path));
}

/** Keeps a model folder of `run`, and gives its lasting path. Hard links take no room while the original is there. */
export async function keepWeights(run: string, folder: string, hash: string): Promise<string> {
  const kept = placeIn(run, hash);
  if (existsSync(kept)) return kept;
  await writeFolderAtomically(kept, async (draft) => {
    for (const entry of await readdir(folder, { recursive: true, withFileTypes: true })) {
      if (entry.isDirectory() || TRAINING_STATE.test(entry.name)) continue;
      const from = join(entry.parentPath, entry.name);
      const to = join(draft, relative(folder, from));
      await mkdir(dirname(to), { recursive: true });
      // Some file systems have no hard links.
      await link(from, to).catch(() => copyFile(from, to));
    }
  });
  return kept;
}
